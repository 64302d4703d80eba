package invariant

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"crib/lab/fault"
	"crib/lab/trace"
)

// story makes a History from lines such as "start 1 main", which ";" also separates. The first is at second 0,
// and each other a second later. A pod's UID is its name.
//
//	pod POD YAML               a version of a pod, laid over the one before
//	gone POD, kept POD WHAT
//	sandbox S, host-sandbox S  a sandbox, with or without namespaces; its first letter is its pod's name
//	release S
//	start ID NAME [JSON]       a container in the latest sandbox, with more of its config
//	exit ID CODE, move ID CPUS
//	stop ID SECONDS, hook ID COMMAND, pull   calls that stay open; "reply" ends the latest
//	probe ID COMMAND [fails]   an exec probe, and its reply
//	METHOD [ID]                any other call, and its reply
//	event POD[/NAME] REASON TEXT, change FIELD, log TEXT
//	fault POD YAML             a rule that has hit once; the pod "-" is none
//	node ACTION [TEXT], process ACTION, kubelet CODE
//	Stage V, Unstage V, Publish V POD, Unpublish V POD, Prepare CLAIM DEVICE, Unprepare CLAIM
//	                           a driver's call and its answer; then "=CODE" is the driver's failure, "+CODE" a fault's
//	                           after the work, and "-CODE" a fault's in place of it
//	down                       the driver is not running
//	lone                       there is no API server
func story(t *testing.T, lines ...string) History {
	s := &teller{History: History{FromAPI: true}, t: t}
	for i, line := range strings.Split(strings.Join(lines, ";"), ";") {
		s.now = time.Unix(int64(i), 0)
		words := append(strings.SplitN(line, " ", 3), "", "")
		s.scope = trace.Scope{Call: uint64(i + 1), Caller: trace.Kubelet, Pod: s.scope.Pod, Container: words[1]}
		s.tell(words[0], words[1], words[2])
	}
	return s.History
}

type teller struct {
	History
	t     *testing.T
	now   time.Time
	scope trace.Scope
	open  trace.Scope
}

func (s *teller) tell(verb, subject, rest string) {
	first, others, _ := strings.Cut(rest, " ")
	switch verb {
	case "pod":
		s.addVersion(subject, rest)
	case "gone":
		s.pod(subject).Gone, s.pod(subject).GoneAt = true, s.now
	case "kept":
		s.pod(subject).Kept = []string{rest}
	case "sandbox", "host-sandbox":
		s.scope.Pod, s.scope.PodName = subject, subject[:1]
		s.call("RunPodSandbox", `{"config": {"metadata": {"uid": %q}}}`, subject[:1])
		if verb == "sandbox" {
			s.add(trace.Step, trace.Namespaces)
		}
		s.add(trace.Reply, "")
	case "release":
		s.add(trace.Step, trace.Released)
	case "start":
		s.call("CreateContainer", `{"podSandboxId": %q, "sandboxConfig": {"metadata": {"uid": %q}}, "config": {"metadata": {"name": %q} %s}}`,
			s.scope.Pod, s.scope.Pod[:1], first, others)
		s.add(trace.Step, trace.Mounted)
		s.add(trace.Step, trace.Started)
	case "exit":
		s.add(trace.Step, trace.Exited).ExitCode = s.number(rest)
	case "move":
		s.call("UpdateContainerResources", `{"linux": {"cpusetCpus": %q}}`, rest)
	case "stop":
		s.call("StopContainer", `{"timeout": %q}`, rest)
	case "hook":
		s.call("ExecSync", `{"cmd": [%q]}`, rest)
	case "probe":
		s.scope.Probe = true
		s.call("ExecSync", `{"cmd": [%q]}`, first)
		s.add(trace.Reply, "").Failed = others == "fails"
	case "pull":
		s.call("PullImage", "{}")
	case "reply":
		s.scope = s.open
		s.add(trace.Reply, "")
	case "event":
		s.scope.PodName, s.scope.ContainerName, _ = strings.Cut(subject, "/")
		s.add(trace.Notice, first).Text = others
	case "change":
		s.add(trace.Object, trace.Status).Changes = []trace.Change{{Field: subject, From: "2", To: "1"}}
	case "log":
		s.KubeletLog += subject + " " + rest + "\n"
	case "fault":
		rule := fault.State{ID: len(s.Faults) + 1, Hits: 1}
		s.decode(rest, &rule)
		s.Faults, s.scope.PodName = append(s.Faults, rule), strings.Trim(subject, "-")
		s.add(trace.Fault, "").Rule = rule.ID
	case "node":
		s.add(trace.Node, subject).Text = subject
		if rest != "" {
			s.Events[len(s.Events)-1].Text = rest
		}
	case "process":
		s.add(trace.Process, subject)
	case "kubelet":
		e := s.add(trace.Process, trace.KubeletEnded)
		e.ExitCode, e.Failed, e.Text = s.number(subject), true, "it died"
	case "Stage", "Unstage", "Publish", "Unpublish", "Prepare", "Unprepare":
		s.callDriver(verb, subject, strings.Fields(rest))
	case "down":
		s.DriversDown = []string{"driver"}
	case "lone":
		s.FromAPI = false
	default:
		s.call(verb, "{}")
		s.add(trace.Reply, "")
	}
}

func (s *teller) add(kind trace.Kind, action string) *trace.Event {
	s.Events = append(s.Events, trace.Event{Time: s.now, Kind: kind, Scope: s.scope, Action: action})
	return &s.Events[len(s.Events)-1]
}

func (s *teller) call(method, format string, args ...any) {
	s.scope.Method = method
	s.open = s.scope
	s.add(trace.Call, "").Message = fmt.Appendf(nil, format, args...)
}

func (s *teller) callDriver(verb, id string, words []string) {
	outcome := "=OK"
	if last := len(words) - 1; last >= 0 && strings.ContainsAny(words[last][:1], "=+-") {
		outcome, words = words[last], words[:last]
	}
	s.scope.Plugin, s.scope.Container = "driver", ""
	var reply []byte
	switch verb {
	case "Stage", "Unstage":
		s.call("Node"+verb+"Volume", `{"volumeId": %q, "stagingTargetPath": "/staged"}`, id)
	case "Publish":
		s.call("NodePublishVolume", `{"volumeId": %q, "stagingTargetPath": "/staged", "targetPath": "/pods/%s/v"}`, id, words[0])
	case "Unpublish":
		s.call("NodeUnpublishVolume", `{"volumeId": %q, "targetPath": "/pods/%s/v"}`, id, words[0])
	default:
		s.call("Node"+verb+"Resources", `{"claims": [{"name": %q, "uid": %[1]q}]}`, id)
		devices, _ := json.Marshal(words)
		reply = fmt.Appendf(nil, `{"claims": {%q: {"devices": [{"cdiDeviceIds": %s}]}}}`, id, devices)
	}
	if outcome[0] == '+' {
		answer := s.add(trace.Step, trace.Answered)
		answer.Code, answer.Message = "OK", reply
	}
	e := s.add(trace.Reply, "")
	e.Code, e.Faulted, e.Message = outcome[1:], outcome[0] != '=', reply
}

func (s *teller) pod(uid string) *Pod {
	i := slices.IndexFunc(s.Pods, func(pod Pod) bool { return pod.UID == uid })
	if i < 0 {
		i, s.Pods = len(s.Pods), append(s.Pods, Pod{UID: uid})
	}
	return &s.Pods[i]
}

func (s *teller) addVersion(uid, text string) {
	pod, version := s.pod(uid), &core.Pod{}
	s.decode(fmt.Sprintf("{metadata: {name: %[1]s, uid: %[1]s}}", uid), version)
	if len(pod.Versions) > 0 {
		version = pod.Latest().DeepCopy()
	}
	if strings.Contains(text, "status:") {
		version.Status = core.PodStatus{}
	}
	s.decode(text, version)
	pod.Versions = append(pod.Versions, Version{version, s.now})
}

func (s *teller) decode(text string, into any) {
	if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
		s.t.Fatal(text, err)
	}
}

func (s *teller) number(text string) *int {
	n, err := strconv.Atoi(text)
	if err != nil {
		s.t.Fatal(err)
	}
	return &n
}
