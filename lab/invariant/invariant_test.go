package invariant

import (
	"fmt"
	"strings"
	"testing"
)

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
	mounts    = start + ` ,"mounts": [{"hostPath": "/pods/a/v"}]`
	stored    = "pod a {spec: {containers: [{name: main}], volumes: [{name: v, persistentVolumeClaim: {claimName: v}}]}}"
	claims    = "pod a {spec: {containers: [{name: main}], resourceClaims: [{name: x, resourceClaimName: c}]}}"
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

// spec is a pod with more fields, whose container "main" has more too.
func spec(ofPod, ofMain string) string {
	return "pod a {spec: {containers: [{name: main, " + ofMain + "}], " + ofPod + "}}"
}

// probed is a pod whose container has that kind of probe, and a liveness probe with another command.
func probed(kind string) string {
	return spec("", kind+"Probe: {exec: {command: [it]}}, livenessProbe: {exec: {command: [alive]}}")
}

func hash(digest string) string {
	return ` ,"annotations": {"io.kubernetes.container.hash": "` + digest + `"}`
}

// initializing is the status of withInit, in which only "side" may have got anywhere.
func initializing(side string) string {
	return "pod a {status: {phase: Pending, initContainerStatuses: [{name: side, containerID: 'crib://1', " + side +
		"}, {name: init, state: {waiting: {}}}], containerStatuses: [{name: main, state: {waiting: {}}}]}}"
}

func exited(id string) string {
	return "pod a {status: {phase: Running, containerStatuses: [{name: main, containerID: 'crib://" + id + "', state: {terminated: {exitCode: 1}}}]}}"
}

func rejected(reason string) string {
	return start + ";exit 1 137;pod a {status: {phase: Failed, reason: " + reason + "}}"
}

const (
	static      = "pod a {metadata: {annotations: {kubernetes.io/config.source: file}}}"
	longDeleted = "pod a {metadata: {deletionTimestamp: '1970-01-01T00:10:04Z', deletionGracePeriodSeconds: 600}}" // as line 4
	longGrace   = "terminationGracePeriodSeconds: 600"
	probedSide  = "pod a {spec: {initContainers: [{name: side, restartPolicy: Always, startupProbe: {}}, {name: init}], containers: [{name: main}]}}"
	resizable   = "restartPolicy: Never, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}], resources: {limits: {cpu: "
	execHooks   = "lifecycle: {postStart: {exec: {command: [hello]}}, preStop: {exec: {command: [bye]}}}"
	oldImage    = ` ,"image": {"userSpecifiedImage": "old"}`
	poll        = "ListContainers"
	ready       = "pod a {status: {containerStatuses: [{name: main, containerID: 'crib://1', state: {running: {}}, started: true, ready: true}]}}"
	stuck       = plain + ";" + start + ";" + runs + ";exit 1 1"
)

// cases are stories, with a part of what describe must say of the breach, or "" if the invariant holds.
var cases = map[string][]struct {
	want  string
	lines []string
}{
	NoRace: {
		{"", []string{"log I0102 10:00:00.000000 all is well"}},
		{"a data race between an access whose stack is lost and", []string{"log WARNING: DATA RACE\nRead\n==================\n"}},
	},
	Probes: {
		{"is ready before its readiness probe", []string{probed("readiness"), start, ready, poll}},
		{"", []string{probed("readiness"), start, ready}}, // the trace may lag
		{"", []string{probed("readiness"), start, "probe 1 it", ready, "probe 1 it fails"}},
		{"is ready before", []string{probed("readiness"), start, "probe 1 it fails;probe 1 alive", ready, "probe 1 it"}},
		{"is ready before", []string{probed("readiness"), "sandbox a1;start 2 main;probe 2 it;start 1 main", ready, poll}},
		{"", []string{probed("readiness"), start, "probe 1 expanded", ready, poll}},
		{"", []string{spec("", "readinessProbe: {tcpSocket: {port: 80}}"), start, ready, poll}},
		{"", []string{plain, start, ready, probed("readiness"), poll}},
		{"counts as started before its startup probe", []string{probed("startup"), start, ready, poll}},
		{"", []string{probed("startup"), start, runs, "probe 1 it", ready, poll}},
	},
	"volume-order": {
		{"", []string{"Stage v;Publish v a;Publish v b;Unpublish v a;Unpublish v b;Unstage v;Stage v;Publish v a"}},
		{"publishes a volume that is not staged", []string{"Publish v a"}},
		{"publishes a volume that is not staged", []string{"Stage v -Unavailable;Publish v a"}},
		{"publishes a volume that is not staged", []string{"Stage v;Unstage v +DeadlineExceeded;Publish v a"}},
		{"", []string{"Stage v;Unstage v -Unavailable;Publish v a"}},
		{"", []string{"Stage v;Unstage v +Internal;Publish v a"}}, // the fault has told it that the volume is still staged
		{"unstages a volume that is still published", []string{"Stage v;Publish v a;Unpublish v a =Internal;Unstage v"}},
		{"unstages a volume that is still published", []string{"Stage v;Publish v a +DeadlineExceeded;Unstage v"}},
		{"", []string{"Stage v;Publish v a +Internal;Unstage v"}},
	},
	"in-use": {
		{"", []string{plain, "Stage v;Publish v a", mounts, "exit 1 0;Unpublish v a"}},
		{"a running container has mounted (a/main)", []string{plain, "Stage v;Publish v a", mounts, "Unpublish v a -Unavailable"}},
		{"", []string{plain, "Stage v;Publish v a", mounts, "gone a;Unpublish v a"}},
		{"", []string{plain, "Stage v;Publish v a", start, "Unpublish v a"}},
		{"unprepares a claim", []string{claims, "Prepare c dra.x.com/gpu=0", start + claim, "Unprepare c"}},
		{"", []string{claims, "Prepare c dra.x.com/gpu=0;Prepare d dra.x.com/gpu=0", start + claim, "Unprepare c"}},
	},
	"same-answer": {
		{"", []string{"Stage v;Stage v;Prepare c x;Prepare c x;Unprepare c;Unprepare c;Prepare c y"}},
		{"other devices for a claim", []string{"Prepare c x +DeadlineExceeded;Prepare c y"}},
		{"repeat of NodeStageVolume with AlreadyExists", []string{"Stage v;Stage v =AlreadyExists"}},
		{"repeat of NodeUnpublishVolume with NotFound", []string{"Unpublish v a +DeadlineExceeded;Unpublish v a =NotFound;Unpublish v a =NotFound"}},
		{"", []string{"Stage v;Stage v =Internal;Stage v"}},
		{"", []string{"Stage v;Stage v =Aborted"}},
		{"", []string{"Stage v;Stage v -Internal"}},
		{"", []string{"Stage v =Internal;Stage v =Internal"}},
		{"a volume that it has staged", []string{"Stage v;Publish v a =FailedPrecondition"}},
		{"", []string{"Stage v;Publish v a =InvalidArgument"}},
	},
	"released": {
		{"", []string{stored, "Stage v;Publish v a", mounts, deleted}},
		{"", []string{stored, "Stage v;Publish v a;gone a;Unpublish v a;Unstage v"}},
		{"kubelet never releases a published volume", []string{stored, "Stage v;Publish v a;node boot;gone a"}},
		{"kubelet never releases a staged volume", []string{stored, "Stage v;Publish v a;Unpublish v a;gone a"}},
		{"", []string{stored, "pod b {spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: v}}]}};Stage v;gone a"}},
		{"but the driver driver is not running", []string{stored, "Stage v;gone a;down"}},
		{"driver refuses to release a published volume, with NotFound (a).", []string{stored, "Stage v;Publish v a", deleted, "Unpublish v a =NotFound"}},
		{"kubelet never releases a prepared claim", []string{claims, "Prepare c x;gone a"}},
		{"", []string{claims, strings.Replace(claims, "pod a", "pod b", 1), "Prepare c x;gone a"}},
	},
	"no-panic": {
		{"it died", []string{"kubelet 2"}},
		{"", []string{"kubelet 1", "kubelet 137"}},
		{"", []string{"log SIGQUIT: quit", "kubelet 2"}},
	},
	"init-order": {
		{"", []string{withInit, "sandbox a1;start 1 side;start 2 init;exit 2 0;start 3 main;exit 3 1;start 4 main;start 5 debugger"}},
		{"skipped (a/side)", []string{withInit, "sandbox a1;start 2 init"}},
		{"skipped (a/init)", []string{withInit, "sandbox a1;start 1 side;start 2 init;exit 2 1;start 3 main"}},
		{"skipped (a/init)", []string{withInit, "sandbox a1;start 1 side;start 2 init;start 3 main;exit 2 0"}},
		{"skipped (a/init)", []string{withInit, "sandbox a1;start 1 side;start 2 init;exit 2 0;sandbox a2;start 3 side;start 4 main"}},
		{"", []string{plain, static, start, withInit}}, // its file was edited
	},
	"one-instance": {
		{"", []string{plain, start, "exit 1 1;start 2 main;node power-cut;node boot;start 3 main"}},
		{"while it is running", []string{plain, start, "start 2 main;exit 1 1"}},
		{"but fault 1 has changed", []string{plain, start, `fault a {method: ContainerStatus, edit: x, times: 1}`, "start 2 main"}},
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

		// A new image, and back again.
		{"", []string{once, start + hash("a"), "stop 1 2;exit 1 137;start 2 main" + hash("b"), "stop 2 2;exit 2 137;start 3 main" + hash("a")}},
		{"must never restart", []string{once, start + hash("a"), "exit 1 1;start 2 main" + hash("b")}},
		{"must never restart", []string{once, start + hash("a"), "stop 1 2;exit 1 137;start 2 main" + hash("a")}},
		{"", []string{spec("", resizable+"1}}"), start, spec("", resizable+"2}}"), "stop 1 2;exit 1 137;start 2 main"}},
		{"must never restart", []string{spec("", resizable+"1}}"), start, "stop 1 2;exit 1 137;start 2 main"}},
		// After a power cut, the rules see 255.
		{"", []string{strings.Replace(ruled("Never", "Restart", "In"), "42", "255", 1), start, "node power-cut;node boot;start 2 main"}},
		{"must never restart", []string{strings.Replace(ruled("Never", "Restart", "NotIn"), "42", "255", 1), start, "node power-cut;node boot;start 2 main"}},
		// A preStop hook has ended it.
		{"", []string{onFailure, start, "hook 1 bye;exit 1 0;ContainerStatus 1;stop 1 2;start 2 main"}},
		// A static pod's file is put back.
		{"", []string{once, static, start, "stop 1 2;exit 1 137;RemoveContainer 1;sandbox a2;start 2 main"}},
		{"must never restart", []string{once, start, "stop 1 2;exit 1 137;RemoveContainer 1;sandbox a2;start 2 main"}},
		{"must never restart", []string{once, static, start, "node power-cut;node boot;sandbox a2;start 2 main"}},
		{"runs again (a/debugger)", []string{plain, start, "start 2 debugger;exit 2 0;start 3 debugger"}},
	},
	"monotonic": {
		{"", []string{plain, restarts("1"), restarts("2"), "pod a {status: {phase: Failed}}", "pod a {status: {phase: Failed}}"}},
		{"count falls", []string{plain, restarts("2"), restarts("1")}},
		{"", []string{plain, restarts("2"), "node power-cut;node boot", restarts("0")}},
		{"count falls", []string{"node boot", plain, restarts("2"), restarts("0"), "node boot"}},
		{"changes its phase", []string{plain, "pod a {status: {phase: Failed}}", runs}},
		{"", []string{plain, static, restarts("2"), restarts("1")}},
	},
	"exclusive": {
		{"same device", []string{"pod a" + greedy, "pod b" + greedy, start + gpu, "sandbox b1;start 2 main" + gpu}},
		{"", []string{"pod a" + greedy, "pod b" + greedy, start + gpu, "exit 1 0;sandbox b1;start 2 main" + gpu}},
		{"", []string{"pod a" + greedy, "pod b" + greedy, start + claim, "sandbox b1;start 2 main" + claim}},
		{"same CPU", []string{"pod a" + greedy, "pod b" + greedy, start + cpus("1-2"), "sandbox b1;start 2 main" + cpus("2-3")}},
		{"", []string{"pod a" + greedy, "pod b" + greedy, start + cpus("0-7"), "sandbox b1;start 2 main" + cpus("0-7")}},
		{"", []string{"pod a" + greedy, "pod b" + greedy, "pod b {spec: {resources: {}}}", "pod a {spec: {resources: {}}}", start + cpus("0-1"), "sandbox b1;start 2 main" + cpus("0-1")}},
		{"", []string{"pod a" + greedy, "pod b" + greedy, start + cpus("1-2"), "move 1 1;sandbox b1;start 2 main" + cpus("2-3")}},
		// Deleted by force, and deleted in the usual way.
		{"", []string{"pod a" + greedy, "pod b" + greedy, start + gpu, "gone a;sandbox b1;start 2 main" + gpu, "exit 1 137"}},
		{"same device", []string{"pod a" + greedy, "pod b" + greedy, start + gpu, "stop 1 9;sandbox b1;start 2 main" + gpu, "exit 1 137;gone a"}},
		{"", []string{"pod a" + greedy, static, "pod b" + greedy, start + gpu, "stop 1 9;sandbox b1;start 2 main" + gpu}},
	},
	"grace": {
		{"", []string{hooked, start, deleted, "ExecSync 1;StopContainer 1;Status 1;Status 1;exit 1 137"}},
		{"", []string{plain, start, deleted, "StopContainer 1;exit 1 143"}},
		{"", []string{plain, start, deleted, "StopContainer 1;node reboot;exit 1 137"}},
		{"before its grace period", []string{plain, start, deleted, "stop 1 1;exit 1 137"}},
		{"without its preStop", []string{hooked, start, deleted, "StopContainer 1;exit 1 0"}},
		{"before its grace period", []string{plain, start, deleted, "StopPodSandbox;exit 1 137"}},
		{"before its grace period", []string{plain, start, deleted, "stop 1 1;event a/main Killing Stopping container main;exit 1 137"}},
		{"", []string{plain, start, deleted, "stop 1 5;exit 1 137"}}, // by itself
		{"", []string{plain, start, deleted, "stop 1 1;event a/main Killing Container main failed liveness probe;exit 1 137"}},
		{"", []string{plain, start, deleted, "stop 1 1;exit 1 137;pod a {status: {reason: Evicted}}"}},
		{"", []string{plain, start, deleted, "stop 1 1;gone a;exit 1 137"}}, // a second deletion, by force
		{"", []string{plain, start, "node disconnect", longDeleted, "stop 1 1;exit 1 137"}},
		{"", []string{hooked, start, "hook 1 x", longDeleted, "stop 1 1;exit 1 137"}}, // it was being stopped already
		{"without its preStop", []string{spec("", execHooks), start, "hook 1 hello", longDeleted, "stop 1 600;exit 1 0"}},
		{"", []string{plain, static, start, longDeleted, "stop 1 1;exit 1 137"}},
	},
	"converges": {
		{"but the driver driver fails NodeStageVolume", []string{stored, "pod a {status: {phase: Pending}};Stage v =Internal"}},
		{"", []string{plain, start, runs}},
		{"", []string{plain, "sandbox a1", waiting("CrashLoopBackOff")}},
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

		// Stuck by design.
		{"", []string{plain, "sandbox a1", waiting("ImagePullBackOff")}},
		{"", []string{spec("", "image: old"), start + oldImage, runs}},
		{"runs on with its old image (a/main).", []string{spec("", "image: old"), start + oldImage, runs, spec("", "image: new")}},
		{"", []string{plain, "sandbox a1", waiting("InvalidImageName")}},
		{"", []string{plain, "sandbox a1", waiting("RunContainerError")}},
		{"", []string{plain, "sandbox a1", waiting(`CreateContainerConfigError, message: 'configmap "x" not found'`)}},
		{"", []string{plain, waiting("ContainerCreating"), `event a FailedMount secret "x" not found`, "event a FailedMount Unable to attach or mount volumes"}},
		{"", []string{plain, waiting("ContainerCreating"), `lone;log Error: MountVolume.SetUp failed (UID: "a") : hostPath type check failed`}},
		{"running (a).", []string{plain, waiting("ContainerCreating"), `event a FailedMount secret "x" not found`, "sandbox a1"}},
		{"running (a).", []string{plain, "sandbox a1", waiting("CrashLoopBackOff"), "node power-cut;node boot"}},
		{"", []string{probedSide, "sandbox a1;start 1 side", initializing("started: false, state: {running: {}}")}},
		{"stays Pending", []string{probedSide, "sandbox a1;start 1 side", initializing("started: true, state: {running: {}}")}},
		{"", []string{withInit, "sandbox a1", initializing("state: {waiting: {reason: ErrImagePull}}")}},
		{"", []string{plain, start, "exit 1 1;start 2 main;exit 2 1", exited("2")}},
		{"stays Running", []string{plain, start, "exit 1 1", exited("1")}},
		{"stays Running", []string{plain, start, "exit 1 1;start 2 main;exit 2 1", exited("2"), "node reboot;node boot"}},
		{"ended is reported as running (a/debugger)", []string{plain, start, "start 2 debugger;exit 2 0", strings.TrimSuffix(runs, "}}") + ", ephemeralContainerStatuses: [{name: debugger, state: {running: {}}}]}}"}},

		// Perhaps by design.
		{"but main may be unable to start", []string{plain, "sandbox a1", waiting("CreateContainerError")}},
		{"running (a).", []string{plain, start, "exit 1 1", waiting("CreateContainerError")}},
		{"running (a).", []string{plain, "sandbox a1;fault a {method: CreateContainer, error: X, times: 1}", waiting("CreateContainerError")}},
		{"but the pod may be unable to start", []string{plain, waiting("ContainerCreating"), "event a FailedMount no such driver"}},

		// Hooks and grace periods.
		{"", []string{spec("", execHooks), waiting("ContainerCreating"), start, "hook 1 hello"}},
		{"(a/main), due at 5.", []string{spec("", execHooks), waiting("ContainerCreating"), start, "hook 1 hello;reply"}},
		{"(a/main).", []string{spec("", execHooks), waiting("ContainerCreating"), start, "hook 1 hello", longDeleted}},
		{"due at 103.", []string{spec("", "lifecycle: {postStart: {sleep: {seconds: 100}}}"), waiting("ContainerCreating"), start}},
		{"", []string{spec("", "lifecycle: {postStart: {httpGet: {port: 80}}}"), waiting("ContainerCreating"), start}},
		{"(a/main).", []string{spec("", "lifecycle: {postStart: {httpGet: {port: 80}}}"), waiting("ContainerCreating"), start, "process kubelet-started"}},
		{"deleted pod stays (a).", []string{plain, start, runs, longDeleted}}, // the kubelet is not at work on it
		{"due at 605.", []string{plain, start, runs, longDeleted, "stop 1 600"}},
		{"due at 6.", []string{plain, start, runs, longDeleted, "stop 1 600;exit 1 0;reply"}},
		{"due at 6.", []string{plain, start, runs, longDeleted, "stop 1 600;pod a {metadata: {deletionGracePeriodSeconds: 1}}"}},
		{"due at 605.", []string{spec("", execHooks), start, runs, longDeleted, "hook 1 bye"}},
		{"due at 104.", []string{spec("", "lifecycle: {preStop: {sleep: {seconds: 100}}}"), start, runs, longDeleted}},
		{"due at 604.", []string{spec("", "lifecycle: {preStop: {httpGet: {port: 80}}}"), start, runs, longDeleted}},
		{"due at 604.", []string{spec("", "livenessProbe: {"+longGrace+"}"), start, waiting("X"), "stop 1 600"}},
		{"deleted pod is not stopped (a).", []string{plain, start, runs, longDeleted, "pod a {metadata: {finalizers: [x]}}"}},
		{"", []string{plain, start, longDeleted, "exit 1 0;pod a {metadata: {finalizers: [x]}, status: {phase: Succeeded}}"}},
		// A static pod waits for the one that it replaces.
		{"due at 603.", []string{spec(longGrace, ""), start, "stop 1 600;gone a;pod b {metadata: {name: a, annotations: {kubernetes.io/config.source: file}}}"}},

		// The scenario is in the way.
		{"but the node is down", []string{stuck, "node power-cut"}},
		{"but the kubelet is not running", []string{stuck, "kubelet 1"}},
		{"but the runtime is not running", []string{stuck, "process server-ended"}},
		{"but cut off", []string{stuck, "node disconnect cut off"}},
		{"but etcd is stopped", []string{stuck, "node kube-stop etcd is stopped"}},
		{"(a/main).", []string{stuck, "node disconnect x;node reconnect;kubelet 1;process kubelet-started;node kube-stop kube-proxy is stopped"}},
		{"but fault 1 is still in force", []string{stuck, "fault a {method: ContainerStatus, error: X}"}},
		{"but fault 1 is still in force", []string{stuck, "fault - {method: ListContainers, hold: true, times: 1, waiting: 1}"}},
		{"(a/main).", []string{stuck, "fault a {method: ContainerStatus, error: X, times: 1};fault b {method: ContainerStatus, error: X}"}},
		{"but the kubelet still waits for the image", []string{plain, waiting("ContainerCreating"), "pull"}},
		{"but x is stopped", []string{spec("resourceClaims: [{name: x}]", ""), "node stop-plugin x is stopped;node start-plugin y is started"}},
		{"running (a).", []string{spec("resourceClaims: [{name: x}]", ""), "node stop-plugin x is stopped;node start-plugin x is started"}},
		{"but x is unhealthy", []string{plain, "node device-unhealthy x is unhealthy", rejected("UnexpectedAdmissionError")}},
		{"UnexpectedAdmissionError (a).", []string{plain, "node stop-plugin x is stopped", rejected("UnexpectedAdmissionError"), "kubelet 1"}},
		{"but the node's labels", []string{plain, rejected("NodeAffinity")}},
		{"but the node's allocatable pods", []string{plain, "change allocatable.pods", rejected("OutOfpods")}},
		{"OutOfx.com/gpu (a).", []string{plain, "change allocatable.x.com/gpu", rejected("OutOfx.com/gpu")}},
	},
	"no-leak": {
		{"", []string{plain, start, "exit 1 0;release a1;gone a"}},
		{"goes on running", []string{plain, start, "gone a"}},
		{"sandbox stays up", []string{plain, start, "exit 1 0;gone a"}},
		{"keeps its volumes", []string{plain, "gone a;kept a volumes"}},
		{"sandbox stays up", []string{plain, "host-sandbox a1;gone a"}},
		{"due at 604.", []string{spec(longGrace, ""), start, "gone a;stop 1 600"}},
		{"due at 103.", []string{spec(longGrace, "lifecycle: {preStop: {sleep: {seconds: 100}}}"), start, "gone a"}},
		{"(a/main).", []string{spec(longGrace, ""), start, "gone a"}},
		{"(a/main).", []string{spec(longGrace, ""), start, "gone a;stop 1 600;reply"}}, // the call has failed
	},
}

// describe gives all that a judge reads, and ends in a full stop.
func describe(b *Breach) string {
	if b == nil {
		return ""
	}
	text := b.Error()
	if !b.Due.IsZero() {
		text += fmt.Sprint(", due at ", b.Due.Unix())
	}
	if b.Blocked != "" {
		text += ", but " + b.Blocked
	}
	return text + "."
}

func TestEachInvariantFiresAndHolds(t *testing.T) {
	for _, name := range Names() {
		fired := map[bool]bool{}
		for _, c := range cases[name] {
			got := describe(new(Checker).Check([]string{name}, story(t, c.lines...)))
			fired[got != ""] = true
			isExcused := strings.Contains(got, ", but ") && !strings.Contains(c.want, "but ")
			if (got == "") != (c.want == "") || !strings.Contains(got, c.want) || isExcused {
				t.Errorf("%s: got %q, want %q, after:\n%s", name, got, c.want, strings.Join(c.lines, "\n"))
			}
		}
		if len(fired) != 2 && name != "one-identity" { // that takes two stories, which TestOneIdentity has
			t.Errorf("%s needs a story in which it fires, and one in which it does not", name)
		}
	}
}

func TestCheckReturnsTheMostPressingBreach(t *testing.T) {
	lines := []string{spec(longGrace, ""), start, "gone a;stop 1 600"}
	for _, next := range []struct{ lines, want string }{
		{"pod b {spec: {containers: [{name: main}]}};sandbox b1;start 2 main;gone b;stop 2 20", "(b/main), due at 29."},
		{"pod c {status: {phase: Pending}};fault c {method: RunPodSandbox, hold: true}", "(c), but fault 1"},
		{"pod d {status: {phase: Pending}}", "(d)."},
		{"Stage v;Stage v =Internal", "the driver refuses a repeat"},
		{"kubelet 2", "no-panic is broken"},
	} {
		lines = append(lines, next.lines)
		if got := describe(new(Checker).Check(Names(), story(t, lines...))); !strings.Contains(got, next.want) {
			t.Errorf("after %q: got %q, want %q", next.lines, got, next.want)
		}
	}
}
