package spec

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func load(t *testing.T, text string) (*Spec, error) {
	path := filepath.Join(t.TempDir(), "crib.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

const all = Sandbox | Kubernetes

func mustLoad(t *testing.T, text string) *Spec {
	t.Helper()
	s, err := load(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// fromFlags takes arguments of the form FLAG=VALUE.
func fromFlags(t *testing.T, flags ...string) *Spec {
	t.Helper()
	s := new(Spec)
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		if err := s.Set(name, value); err != nil {
			t.Fatal(flag, err)
		}
	}
	return s
}

func typed(differences []Difference) string {
	var words []string
	for _, d := range differences {
		words = append(words, strings.TrimSpace(cmp.Or(d.Typed(d.A), "no "+d.Flag)))
	}
	return strings.Join(words, " ")
}

func TestAFileAndFlagsGiveTheSameSpec(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	file := mustLoad(t, `
version: 1
registry-mirror: [docker.io=http://a, '*=http://b']
allow-host-loopback: yes
single-id: true
data-dir: ~/big
node: {cpus: 8, numa: 2, memory: 4Gi, swap: 0, disk: 1Gi, hugepages: {2Mi: 4}, devices: {a.io/b: 1}, dra-devices: {c.io: 2}}
kubernetes: 1.35
bin-dir: /bin
binary: out/kubelet
manifests: /
wrap: strace -f
service-cidr: 10.100.0.0/16
api-address: 192.168.1.2
timeout: 5m
kubelet: {maxPods: 20}
feature-gates: {A: true, "kubelet:B": false}
flags: {apiserver: [--v=4]}
without: [storage, metrics]
`)
	flags := fromFlags(t, "registry-mirror=docker.io=http://a", "registry-mirror=*=http://b", "allow-host-loopback=true",
		"single-id=true", "data-dir=/home/me/big", "cpus=8", "numa=2", "memory=4096Mi", "swap=0", "disk=1Gi",
		"hugepages=2Mi=4", "device=a.io/b=1", "dra-device=c.io=2", "version=1.35", "bin-dir=/bin",
		"binary="+filepath.Dir(file.File)+"/out/kubelet", "manifests=/", "wrap=strace -f", "service-cidr=10.100.0.0/16",
		"api-address=192.168.1.2", "timeout=300s", `kubelet={"maxPods":20}`, "feature-gates=A=true,kubelet:B=false",
		"flag=apiserver:--v=4", "without=metrics,storage")
	for name, s := range map[string]*Spec{"the flags": flags, "a record": file.Store(all).Spec()} {
		s.File, s.Lines = file.File, file.Lines
		if !reflect.DeepEqual(s, file) {
			t.Errorf("%s gave\n%+v, and the file\n%+v", name, s, file)
		}
	}
}

func TestEachExampleSetsItsOwnOption(t *testing.T) {
	for _, o := range Table {
		if o.Example == "" {
			continue
		}
		text := o.Key + ": " + o.Example
		if o.Group == Node {
			text = "node: {cpus: 8, threads: 2, memory: 16Gi}\n"
			if !strings.Contains(text, o.Key) {
				text = "node: {cpus: 8, threads: 2, memory: 16Gi, " + o.Key + ": " + o.Example + "}"
			}
		}
		if s := mustLoad(t, text); len(o.Values(s)) == 0 || s.Lines[o.Flag] != 1 {
			t.Errorf("%s gives %+v", text, s)
		}
	}
}

func TestFlagsWinOverTheFile(t *testing.T) {
	file := mustLoad(t, `{registry-mirror: a=http://file, single-id: true, node: {cpus: 4, memory: 1Gi, devices: {a.io/b: 1}},
wrap: strace, manifests: gone, flags: {kubelet: [--v=2]}, without: [metrics]}`)
	s := fromFlags(t, "registry-mirror=b=http://flag", "single-id=false", "cpus=8", "device=a.io/c=2", "wrap=", "manifests=",
		"flag=kubelet:--v=4")
	if err := s.Inherit(file, all&^Cluster); err != nil {
		t.Fatal(err)
	}
	want := "--registry-mirror b=http://flag --cpus 8 --memory 1Gi --device a.io/c=2 --flag kubelet:--v=2 --flag kubelet:--v=4"
	if got := typed(Compare(s, new(Spec), all)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if err := new(Spec).Inherit(file, all); err == nil || !strings.Contains(err.Error(), "crib.yaml: line 2: manifests: stat") {
		t.Errorf("a path that is used and missing gave %v", err)
	}
}

func TestMistakesHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"single-id: true\nregistry-mirrors: []\n": "line 2: there is no key \"registry-mirrors\"; did you mean registry-mirror?",
		"registry-mirror:\n- a=http://b\n- c\n":   "line 3: registry mirror \"c\"",
		"registry-mirror: {a: http://b}\n":        "line 1: registry-mirror: expected HOST=URL",
		"\nversion: 1.35\n":                       `line 2: "version" is that of the file's format, 1; for a release, write "kubernetes: 1.35"`,
		"version: 2\nnew: 1\n":                    "line 1: version 2 is for a newer crib",
		"kubernetes: 1.20\n":                      "line 1: kubernetes: Kubernetes 1.20 is not supported",
		"node:\n  cpus: 2\n  numa: 4\n":           "more NUMA nodes",
		"service-cidr: 10.96.0.1/16\n":            "line 1: service-cidr: ",
		"without: [metric]\n":                     "did you mean metrics?",
		"data-dir: ''\n":                          "line 1: data-dir: the path is empty",
		"--cpus 4\n":                              "line 1: expected keys",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestAFileOfCommentsHasNoOptions(t *testing.T) {
	f, err := load(t, "# node: {cpus: 4}\n")
	if err != nil || len(f.Store(all)) > 0 {
		t.Errorf("got %+v, %v", f, err)
	}
}
