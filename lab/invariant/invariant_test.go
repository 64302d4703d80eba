package invariant

import (
	"fmt"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"crib/lab/trace"
)

// story makes a History from lines such as "start a1 main", with a second between them. Each pod's UID is its name.
//
//	pod YAML                  a version of a pod, laid over the one before
//	sandbox S, release S      a sandbox; its first letter is its pod's name
//	start ID NAME [JSON]      a container in the latest sandbox, with more of its config
//	exit ID CODE, gone POD, kept POD WHAT, node ACTION, kubelet CODE, METHOD ID
func story(t *testing.T, lines ...string) History {
	h, sandbox := History{FromAPI: true}, ""
	podNamed := func(name string) *Pod {
		for i := range h.Pods {
			if h.Pods[i].UID == name {
				return &h.Pods[i]
			}
		}
		h.Pods = append(h.Pods, Pod{UID: name})
		return &h.Pods[len(h.Pods)-1]
	}
	for i, line := range lines {
		now, words := time.Unix(int64(i), 0), append(strings.SplitN(line, " ", 4), "", "")
		add := func(kind trace.Kind, method, action, message string) *trace.Event {
			scope := trace.Scope{Call: uint64(i + 1), Method: method, Caller: trace.Kubelet, Pod: sandbox, Container: words[1]}
			h.Events = append(h.Events, trace.Event{Time: now, Kind: kind, Scope: scope, Action: action, Message: []byte(message)})
			return &h.Events[len(h.Events)-1]
		}
		var code int
		_, _ = fmt.Sscan(line[strings.LastIndex(line, " "):], &code) // only some lines end in one
		switch words[0] {
		case "pod":
			pod, version := podNamed(words[1]), &core.Pod{}
			if len(pod.Versions) > 0 {
				version = pod.Latest().DeepCopy()
			}
			text := fmt.Sprintf("{metadata: {name: %[1]s, uid: %[1]s}}", words[1])
			for _, part := range []string{text, words[2] + " " + words[3]} {
				if strings.Contains(part, "status:") {
					version.Status = core.PodStatus{}
				}
				if err := yaml.UnmarshalStrict([]byte(part), version); err != nil {
					t.Fatal(line, err)
				}
			}
			pod.Versions = append(pod.Versions, Version{version, now})
		case "sandbox":
			sandbox = words[1]
			add(trace.Call, "RunPodSandbox", "", `{"config": {"metadata": {"uid": "`+sandbox[:1]+`"}}}`)
			add(trace.Step, "RunPodSandbox", trace.Namespaces, "")
		case "release":
			add(trace.Step, "StopPodSandbox", trace.Released, "")
		case "start":
			add(trace.Call, "CreateContainer", "", fmt.Sprintf(
				`{"podSandboxId": %q, "sandboxConfig": {"metadata": {"uid": %q}}, "config": {"metadata": {"name": %q} %s}}`,
				sandbox, sandbox[:1], words[2], words[3]))
			add(trace.Step, "CreateContainer", trace.Mounted, "")
			add(trace.Step, "StartContainer", trace.Started, "")
		case "exit":
			add(trace.Step, "StartContainer", trace.Exited, "").ExitCode = &code
		case "gone":
			podNamed(words[1]).Gone = true
		case "kept":
			podNamed(words[1]).Kept = []string{words[2]}
		case "node":
			add(trace.Node, "", words[1], "")
		case "kubelet":
			e := add(trace.Process, "", trace.KubeletEnded, "")
			e.ExitCode, e.Failed, e.Text = &code, true, "it died"
		default:
			add(trace.Call, words[0], "", "")
			add(trace.Reply, words[0], "", "")
		}
	}
	return h
}

const (
	plain     = "pod a {spec: {restartPolicy: Always, containers: [{name: main}]}}"
	withInit  = "pod a {spec: {initContainers: [{name: side, restartPolicy: Always}, {name: init}], containers: [{name: main}]}}"
	once      = "pod a {spec: {restartPolicy: Never, containers: [{name: main}]}}"
	onFailure = "pod a {spec: {restartPolicy: OnFailure, containers: [{name: main}]}}"
	hooked    = "pod a {spec: {containers: [{name: main, lifecycle: {preStop: {exec: {command: [x]}}}}]}}"
	runs      = "pod a {status: {phase: Running, containerStatuses: [{name: main, containerID: 'crib://1', state: {running: {}}}]}}"
	deleted   = "pod a {metadata: {deletionTimestamp: '1970-01-01T00:00:08Z', deletionGracePeriodSeconds: 5}}" // as line 3
	greedy    = " {spec: {containers: [{name: main, resources: {limits: {cpu: 2, x.com/gpu: 1}}}]}, status: {qosClass: Guaranteed}}"
	gpu       = ` ,"CDIDevices": [{"name": "x.com/gpu=0"}]`
	claim     = ` ,"CDIDevices": [{"name": "dra.x.com/gpu=0"}]`
	start     = "sandbox a1;start 1 main"
)

func cpus(list string) string { return ` ,"linux": {"resources": {"cpusetCpus": "` + list + `"}}` }

// ruled is a pod that never restarts, whose container "main" has a policy of its own, and a rule for exit code 42.
func ruled(policy, action, operator string) string {
	return fmt.Sprintf(`pod a {spec: {restartPolicy: Never, containers: [{name: peer}, {name: main, restartPolicy: %s, `+
		`restartPolicyRules: [{action: %s, exitCodes: {operator: %s, values: [42]}}]}]}}`, policy, action, operator)
}

// ended is the status of such a pod once "main" has exited.
func ended(code string) string {
	return "pod a {status: {phase: Running, containerStatuses: [{name: peer, containerID: 'crib://1', state: {running: {}}}, " +
		"{name: main, state: {terminated: {exitCode: " + code + "}}}]}}"
}

func restarts(count string) string {
	return "pod a {status: {containerStatuses: [{name: main, restartCount: " + count + "}]}}"
}

func waiting(reason string) string {
	return "pod a {status: {phase: Pending, containerStatuses: [{name: main, state: {waiting: {reason: " + reason + "}}}]}}"
}

// cases are stories, with a part of what the breach must say, or "" if the invariant holds.
var cases = map[string][]struct {
	want  string
	lines []string
}{
	"no-panic": {{"it died", []string{"kubelet 2"}}, {"", []string{"kubelet 1", "kubelet 137"}}},
	"init-order": {
		{"", []string{withInit, "sandbox a1;start 1 side;start 2 init;exit 2 0;start 3 main;exit 3 1;start 4 main;start 5 debugger"}},
		{"skipped (a/side)", []string{withInit, "sandbox a1;start 2 init"}},
		{"skipped (a/init)", []string{withInit, "sandbox a1;start 1 side;start 2 init;exit 2 1;start 3 main"}},
		{"skipped (a/init)", []string{withInit, "sandbox a1;start 1 side;start 2 init;start 3 main;exit 2 0"}},
		{"skipped (a/init)", []string{withInit, "sandbox a1;start 1 side;start 2 init;exit 2 0;sandbox a2;start 3 side;start 4 main"}},
	},
	"one-instance": {
		{"", []string{plain, start, "exit 1 1;start 2 main;node power-cut;node boot;start 3 main"}},
		{"while it is running", []string{plain, start, "start 2 main;exit 1 1"}},
	},
	"restart-policy": {
		{"", []string{plain, start, "exit 1 0;ContainerStatus 1;start 2 main"}},
		{"must never restart", []string{once, start, "exit 1 1;start 2 main"}},
		{"has succeeded", []string{onFailure, start, "exit 1 0;ContainerStatus 1;start 2 main"}},
		{"", []string{onFailure, start, "exit 1 0;node power-cut;node boot;start 2 main"}},
		{"", []string{onFailure, start, "StopContainer 1;exit 1 0;ContainerStatus 1;start 2 main"}},
		{"", []string{ruled("Always", "Restart", "In"), start, "exit 1 1;start 2 main"}},
		{"", []string{ruled("Never", "Restart", "In"), start, "exit 1 42;start 2 main"}},
		{"must never restart", []string{ruled("Never", "Restart", "In"), start, "exit 1 1;start 2 main"}},
		{"must never restart", []string{ruled("Never", "Restart", "NotIn"), start, "exit 1 42;start 2 main"}},
		{"runs again (a/peer)", []string{ruled("Never", "Restart", "In"), start, "start 2 peer;exit 1 42;exit 2 137;start 3 peer"}},
		{"", []string{ruled("Never", "RestartAllContainers", "In"), start, "start 2 peer;exit 1 42;exit 2 137;start 3 peer"}},
	},
	"monotonic": {
		{"", []string{plain, restarts("1"), restarts("2"), "pod a {status: {phase: Failed}}", "pod a {status: {phase: Failed}}"}},
		{"count falls", []string{plain, restarts("2"), restarts("1")}},
		{"", []string{plain, restarts("2"), "node power-cut;node boot", restarts("0")}},
		{"count falls", []string{"node boot", plain, restarts("2"), restarts("0"), "node boot"}},
		{"changes its phase", []string{plain, "pod a {status: {phase: Failed}}", runs}},
	},
	"exclusive": {
		{"same device", []string{"pod a" + greedy, "pod b" + greedy, start + gpu, "sandbox b1;start 2 main" + gpu}},
		{"", []string{"pod a" + greedy, "pod b" + greedy, start + gpu, "exit 1 0;sandbox b1;start 2 main" + gpu}},
		{"", []string{"pod a" + greedy, "pod b" + greedy, start + claim, "sandbox b1;start 2 main" + claim}},
		{"same CPU", []string{"pod a" + greedy, "pod b" + greedy, start + cpus("1-2"), "sandbox b1;start 2 main" + cpus("2-3")}},
		{"", []string{"pod a" + greedy, "pod b" + greedy, start + cpus("0-7"), "sandbox b1;start 2 main" + cpus("0-7")}},
	},
	"grace": {
		{"", []string{hooked, start, deleted, "ExecSync 1;StopContainer 1;Status 1;Status 1;exit 1 137"}},
		{"", []string{plain, start, deleted, "StopContainer 1;exit 1 143"}},
		{"", []string{plain, start, deleted, "StopContainer 1;node reboot;exit 1 137"}},
		{"before its grace period", []string{plain, start, deleted, "StopContainer 1;exit 1 137"}},
		{"without its preStop", []string{hooked, start, deleted, "StopContainer 1;exit 1 0"}},
	},
	"converges": {
		{"", []string{plain, start, runs}},
		{"", []string{plain, waiting("CrashLoopBackOff")}},
		{"", []string{plain, "pod a {status: {phase: Failed, reason: OutOfcpu}}"}},
		{"has ended is reported as running", []string{plain, start, runs, "exit 1 1"}},
		{"not reported as running", []string{plain, start, waiting("ContainerCreating")}},
		{"stays Pending", []string{plain, waiting("ContainerCreating")}},
		{"", []string{ruled("Never", "Restart", "In"), "sandbox a1;start 1 peer", ended("1")}},
		{"should run does not", []string{ruled("Never", "Restart", "In"), "sandbox a1;start 1 peer", ended("42")}},
		{"", []string{ruled("OnFailure", "Restart", "In"), "sandbox a1;start 1 peer", ended("0")}},
		{"should run does not", []string{ruled("OnFailure", "Restart", "In"), "sandbox a1;start 1 peer", ended("1")}},
		{"deleted pod stays", []string{plain, deleted}},
		{"rejected with OutOfcpu", []string{plain, start, "exit 1 137", "pod a {status: {phase: Failed, reason: OutOfcpu}}"}},
	},
	"no-leak": {
		{"", []string{plain, start, "exit 1 0;release a1;gone a"}},
		{"goes on running", []string{plain, start, "gone a"}},
		{"sandbox stays up", []string{plain, start, "exit 1 0;gone a"}},
		{"keeps its volumes", []string{plain, "gone a;kept a volumes"}},
	},
}

func TestEachInvariantFiresAndHolds(t *testing.T) {
	for _, name := range Names() {
		fired := map[bool]bool{}
		for _, c := range cases[name] {
			lines := strings.Split(strings.Join(c.lines, ";"), ";")
			breach := Check([]string{name}, story(t, lines...))
			fired[breach != nil] = true
			if (breach == nil) != (c.want == "") || breach != nil && !strings.Contains(breach.Error(), c.want) {
				t.Errorf("%s: got %v, want %q, after:\n%s", name, breach, c.want, strings.Join(lines, "\n"))
			}
		}
		if len(fired) != 2 {
			t.Errorf("%s needs a story in which it fires, and one in which it does not", name)
		}
	}
}
