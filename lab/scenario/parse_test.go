package scenario

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"crib/internal/yamlfile"
	"crib/lab/objects"
)

const (
	top     = "version: 1\nsteps:\n"
	expects = "  - expect: {run: 'true'}\n"
	gate    = "  - fault: {name: gate, method: PullImage, hold: true}\n"
	pod     = "{apiVersion: v1, kind: Pod, metadata: {name: web}}"
)

// mistakes has files that the parser refuses. The schema must refuse those that are marked, too.
var mistakes = []struct {
	text     string
	line     int
	want     string
	inSchema bool
}{
	{top + expects + "titel: x\n", 4, `no key "titel"; did you mean title?`, true},
	{"steps:\n" + expects, 1, `"version: 1" is missing`, true},
	{"version: 2\nnew: 1\n", 1, "for a newer crib", true},
	{top + "  - run: ls\n", 2, `no "expect" step`, true},
	{"version: 1\n", 1, `no "expect" step`, true},
	{top + "  - run: ls\ninvariants: [init-odrer]\n", 4, "did you mean init-order?", true},
	{top + "  - run: ls\ninvariants: grace\n", 4, "or the word all", true},
	{top + "  - run: ls\ninvariants: []\n", 2, `no "expect" step`, false},
	{top + "  - expcet: {run: ls}\n", 3, "did you mean expect?", true},
	{top + "  - expect: {run: ls, witin: 3s}\n", 3, "did you mean within?", true},
	{top + "  - expect: {run: ls}\n    within: 3s\n", 4, "indent it further", true},
	{top + "  - run: ls\n    expect: {run: ls}\n", 4, "a step does one thing", true},
	{top + "  - name: x\n" + expects, 3, "does nothing", true},
	{top + "  - expect:\n", 3, "the value is missing", true},
	{top + "  - expect: {object: pod/web}\n", 3, "object and that go together", true},
	{top + "  - expect: {run: ls, trace: .}\n", 3, "a condition is one of", true},
	{top + "  - expect: {run: ls, within: 30}\n", 3, "not a time such as 30s", true},
	{top + "  - expect: {run: [ls]}\n", 3, "single value", true},
	{top + "  - fault: {method: RunPod, error: Internal}\n" + expects, 3, "did you mean RunPodSandbox?", true},
	{top + "  - fault: {method: Exec, eror: Internal}\n" + expects, 3, "did you mean error?", true},
	{top + expects + "node: {cpu: 2}\n", 4, "did you mean cpus?", true},
	{top + expects + "node: {cpus: many}\n", 4, "cpus", true},
	{top + expects + "kubelet: maxPods=2\n", 4, "expected settings", true},
	{top + expects + "files: [/etc/a]\n", 4, "expected text by path", true},
	{top + expects + "files: {/etc/a: {b: c}}\n", 4, "/etc/a: it takes a single value", true},
	{top + expects + "files:\n  /etc/a:\n", 5, "the value is missing", true},
	{top + expects + "files: {etc/a: x}\n", 4, "want the whole path", false},
	{top + expects + "files: {/etc/../tmp/a: x}\n", 4, "want the whole path", false},
	{top + expects + "files: {/etc/a: !!binary '%'}\n", 4, "not base64", false},
	{top + expects + "files:\n  /etc/a/b: x\n  /etc/a: x\n", 6, "conflicts with /etc/a/b", false},
	{top + expects + "cluster: maybe\n", 4, "want true or false", true},
	{top + expects + "flags: {kubelet: --v=4}\n", 4, "expected a list", true},

	{top + "  - expect:\n      trace: 'map('\n", 4, "trace: ", false},
	{top + "  - expect: {object: pod/web, that: lngth}\n", 3, "lngth", false},
	{top + "  - expect: {object: default/pod/web, that: .}\n", 3, "a namespace has a key of its own", false},
	{top + expects + "needs: [cgroups]\n", 4, "did you mean cgroup?", true},
	{top + "  - do: powercut\n" + expects, 3, "did you mean power-cut?", true},
	{top + "  - do: {power-cut: 1m}\n" + expects, 3, "with any values beside it", true},
	{top + "  - {do: clock}\n" + expects, 3, `clock needs "by"`, false},
	{top + "  - {do: kill-kubelet, down-for: 1s}\n" + expects, 3, "kill-kubelet takes no down-for", false},
	{top + "  - {run: ls, down-for: 1s}\n" + expects, 3, "are for do", false},
	{top + "  - {do: kube-stop, component: kublet}\n" + expects, 3, "no component", false},
	{top + "  - {do: kube-stop, component: etcd}\n" + expects + "cluster: false\n", 3, "needs an API server", false},
	{top + "  - expect: {run: ls, for: 1s, during: {do: disconnect}}\ncluster: false\n", 3, "needs an API server", false},
	{top + "  - {do: stop-plugin, device: a.test/gpv}\n" + expects + "node: {devices: {a.test/gpu: 1}}\n", 3, "did you mean a.test/gpu?", false},
	{top + "  - {do: device-unhealthy, device: a.test/gpu, index: 1}\n" + expects + "node: {devices: {a.test/gpu: 1}}\n", 3, "counts from 0", false},
	{top + "  - fault: {name: 7, method: Exec, hold: true}\n" + expects, 3, "starts with a letter", true},
	{top + gate + "  - release: gaet\n" + expects, 4, "no fault named gaet", false},
	{top + gate + gate + expects, 4, "named gate already", false},
	{top + gate + "  - clear: gate\n  - wait: {fault: gate}\n" + expects, 5, "no fault named gate", false},
	{top + gate + "    trigger: true\n  - clear: gate\n" + expects, 5, "the control has no fault named gate", false},
	{top + "  - fault: {name: gate, method: Exec, error: Internal}\n  - release: gate\n" + expects, 4, "nothing to release", false},
	{top + gate + "  - expect: {fault: gate}\n", 4, "so wait for it", false},
	{top + "  - {run: ls, optional: true}\n" + expects, 3, "only for fault", false},
	{top + "  - expect: {run: ls, during: ls}\n", 3, "during needs for", false},
	{top + "  - expect: {run: ls}\n    trigger: true\n", 3, "must expect the same", false},
	{top + "  - expect:\n      run: ! grep x y\n", 4, "put the value in quotes", false},
	{top + "  - apply: {kind: Pod}\n" + expects, 3, "apiVersion, kind and metadata.name", false},
	{top + "  - apply: pod.yaml\n" + expects, 3, "apply: {file: PATH}", false},
	{top + "  - apply: |\n      apiVersion: v1\n      kind: Pod\n      metadata: {name: a}\n      ---\n      kind: Pod\n" + expects, 8, "metadata.name", false},
	{top + expects + "node: {cpus: 2, numa: 4}\n", 4, "NUMA", false},
	{top + expects + "flags: {kublet: [--v=4]}\n", 4, "kubelet", false},
	{top + expects + "title: a\ntitle: b\n", 5, "already defined at line 4", false},
	{top + expects + "---\n" + top, 5, "a second document", false},
	{top + "  - expect: {object: node/crib, that: .}\ncluster: false\n", 3, "whose only objects are pods", false},
	{top + "  - apply: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containres: []}}\n" + expects + "cluster: false\n", 3, "spec.containres", false},
}

func TestMistakesHaveTheirLine(t *testing.T) {
	for _, m := range mistakes {
		_, err := Parse("x.yaml", m.text)
		mistake, ok := errors.AsType[*yamlfile.LineError](err)
		if !ok || mistake.Line != m.line || !strings.Contains(err.Error(), m.want) {
			t.Errorf("%s\ngave %v, want line %d and %q", m.text, err, m.line, m.want)
		}
	}
}

func parse(t *testing.T, text string) *Scenario {
	t.Helper()
	s, err := Parse("x.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Version 1 of the format must always mean this.
func TestVersion1(t *testing.T) {
	s := parse(t, `version: 1
title: T
link: https://example.com/1
node: {cpus: 4, numa: 2, memory: 8Gi, swap: 0, disk: 10Gi, hugepages: {2Mi: 8}, devices: {example.com/gpu: 4}, dra-devices: {gpu.example.com: 2}}
kubelet: {maxPods: 20}
feature-gates: {EventedPLEG: true, "kubelet:KubeletPSI": no}
flags: {apiserver: [--v=4]}
steps:
  - {fault: {method: StartContainer, do: power-cut, times: 1}, trigger: true}
  - {apply: `+pod+`, static: true}
  - {run: ls, name: look, timeout: 3s, control: true}
  - wait: {object: pod/web, that: .a}
  - expect: {trace: length, for: 2s, during: ls}
  - expect: {run: ls, within: 5s}
`)
	var summaries []string
	for _, step := range s.Steps {
		summaries = append(summaries, string(step.Action)+" "+step.Summary())
	}
	for what, ok := range map[string]bool{
		"top":     s.Title == "T" && s.Link == "https://example.com/1" && s.Cluster && string(s.Kubelet) == `{"maxPods":20}` && s.Lines["kubelet"] == 5,
		"shape":   s.Node.CPUs == 4 && s.Node.NUMA == 2 && s.Node.Memory == 8<<30 && *s.Node.Swap == 0 && s.Node.Disk == 10<<30 && s.Node.HugePages[2<<20] == 8,
		"devices": s.Node.Devices["example.com/gpu"] == 4 && s.Node.DRADevices["gpu.example.com"] == 2,
		"gates":   slices.Equal(s.FlagsOf("kubelet"), []string{"--feature-gates=EventedPLEG=true", "--feature-gates=KubeletPSI=false"}),
		"flags":   slices.Equal(s.FlagsOf("kube-apiserver"), []string{"--feature-gates=EventedPLEG=true", "--v=4"}),
		"steps": slices.Equal(summaries[1:], []string{"apply pod/web", "run look", "wait pod/web: .a", "expect trace: length, during ls, for 2s", "expect ls"}) &&
			strings.Contains(summaries[0], "--do power-cut") && s.Steps[1].Static && s.Steps[2].Timeout == 3*time.Second,
		"object":  s.Steps[3].Condition.Object == objects.Ref{Kind: "pod", Namespace: "default", Name: "web"},
		"times":   s.Steps[3].Condition.Within == time.Minute && s.Steps[4].Condition.Within == 0 && s.Steps[5].Condition.Within == 5*time.Second,
		"control": s.StepsOf(false)[0].Line == 9 && s.StepsOf(false)[2].Line == 12 && s.StepsOf(true)[0].Line == 10 && s.StepsOf(true)[1].Line == 11,
	} {
		if !ok {
			t.Errorf("%s is wrong in %+v", what, s)
		}
	}
}

func TestFormsOfApply(t *testing.T) {
	for _, form := range []string{
		"[" + pod + ", " + pod + "]",
		"[&pod " + pod + ", *pod]",
		"[&pod " + pod + ", {<<: *pod}]",
		"{apiVersion: v1, kind: List, items: [" + pod + ", " + pod + "]}",
		"|\n      ---\n      " + pod + "\n      ---\n      " + pod + "\n      ---",
	} {
		got := parse(t, top+"  - apply: "+form+"\n"+expects).Steps[0].Objects
		const want = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"web"}}`
		if len(got) != 2 || string(got[0].JSON) != want || string(got[1].JSON) != want {
			t.Errorf("%s gave %+v", form, got)
		}
	}
}

func TestFilesAsSaved(t *testing.T) {
	load := func(text string) (*Scenario, error) {
		path := filepath.Join(t.TempDir(), "x.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return Load(path)
	}
	const clean = top + "  - run: |\n      a\n      b\n" + expects
	for name, text := range map[string]string{
		"Windows":    "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":     "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"separators": "---\n" + clean + "---\n",
	} {
		s, err := load(text)
		if err != nil || s.Steps[0].Command != "a\nb\n" {
			t.Errorf("%s: got %+v, %v", name, s, err)
		}
	}
	if _, err := load(clean + strings.Repeat("#\n", 1<<20)); err == nil || !strings.Contains(err.Error(), "1 MiB") {
		t.Errorf("a large file gave %v", err)
	}
}

func TestSecretsIn(t *testing.T) {
	for object, want := range map[string][]string{
		`{"kind":"Secret","data":{"a":"aHVudGVy"},"stringData":{"b":"plain"}}`:                               {"plain", "aHVudGVy", "hunter"},
		`{"kind":"Job","spec":{"template":{"spec":{"containers":[{"env":[{"name":"A","value":"deep"}]}]}}}}`: {"deep"},
		`{"kind":"ConfigMap","metadata":{"labels":{"env":"production"}},"data":{"a":"public"}}`:              nil,
	} {
		if got := SecretsIn(json.RawMessage(object)); !slices.Equal(got, want) {
			t.Errorf("%s gave %q, want %q", object, got, want)
		}
	}
}

func TestOneFailureOutweighsTheRest(t *testing.T) {
	for want, runs := range map[Verdict][]Verdict{Pass: {Pass, Pass}, None: {Pass, None, Pass}, Fail: {None, Fail, Pass, None}} {
		var result Result
		for _, verdict := range runs {
			result.Add(Outcome{Verdict: verdict})
		}
		if result.Verdict != want || result.Passed+result.Failed+result.NoVerdict != len(runs) {
			t.Errorf("%v gave %+v", runs, result)
		}
	}
}

func TestFilesBesideAScenario(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"in/deploy/b.YML":       "\ufeffapiVersion: v1\r\nkind: Secret\r\nmetadata: {name: b}\r\n---\r\n",
		"in/deploy/a.json":      `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}`,
		"in/deploy/.#a.yaml":    "an editor's",
		"in/deploy/README.md":   "prose",
		"in/deploy/sub/c.yaml":  pod,
		"in/empty/nothing.yaml": "# none yet\n",
		"in/bad.yaml":           pod + "\n---\nkind: Pod\n",
		"in/image.tar":          "",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	s, err := Parse("in/s.yaml", top+"  - apply: {file: deploy/}\n"+expects+"images: [./image.tar]\n")
	if err != nil {
		t.Fatal(err)
	}
	if got := s.Steps[0].Summary() + " " + s.Images[0]; got != "pod/a secret/b in/image.tar" {
		t.Error("got", got)
	}
	for text, want := range map[string]string{
		"  - apply: {file: deplyo}\n":          "line 4: file: stat in/deplyo: no such file",
		"  - apply: {file: empty}\n":           "line 4: apply: in/empty has no object",
		"  - apply: {file: bad.yaml}\n":        "line 4: apply: in/bad.yaml: line 3: an object needs",
		"  - apply: {file: deploy, name: x}\n": `no key "name"`,
		"images: [none.tar]\n":                 "line 4: stat in/none.tar: no such file",
		"images: image.tar\n":                  "expected a list of image archives",
	} {
		if _, err := Parse("in/s.yaml", top+expects+text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
