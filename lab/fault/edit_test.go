package fault

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/lab/calls"
	"crib/lab/trace"
)

func TestEditChangesOnlyWhatItNames(t *testing.T) {
	n := startNode(t,
		`method: ContainerStatus, edit: '.status.exitCode += 137'`,
		`method: ContainerStatus, edit: '.status.state = "CONTAINER_EXITED" | .status.finishedAt = (.status.startedAt | tonumber + 1)'`)
	const started = 1798553605123456789 // a float64 would round it
	own := &cri.ContainerStatus{Id: "a", State: cri.ContainerState_CONTAINER_RUNNING, StartedAt: started, Labels: map[string]string{"a.b/c": "é"}}
	want := proto.CloneOf(own)
	want.ExitCode, want.State, want.FinishedAt = 137, cri.ContainerState_CONTAINER_EXITED, started+1

	wantError(t, n.wait(1, time.Millisecond), "0 of 1")
	got, err := n.call("ContainerStatus", &cri.ContainerStatusResponse{Status: own})
	check(t, err)
	if !proto.Equal(got, &cri.ContainerStatusResponse{Status: want}) {
		t.Errorf("got %v, want %v", got, want)
	}
	equal(t, "the runtime's own exit code", own.GetExitCode(), 0)
	check(t, n.wait(1, 0))
}

func TestEveryReplySurvivesItsJSON(t *testing.T) {
	for _, method := range slices.DeleteFunc(calls.Names(), calls.IsRequest) {
		reply := calls.SampleReply(method)
		got, err := State{Rule: Rule{Method: method, Edit: "."}}.change(t.Context(), reply)
		if err != nil || len(got) != 1 || !proto.Equal(got[0], reply) {
			t.Errorf("%s: got %v, %v; want %v", method, got, err, reply)
		}
	}
}

func TestBadFilterIsRefused(t *testing.T) {
	for filter, want := range map[string]string{
		".status.exitCode = ":               "ends too early",
		".status.reason = 'OOMKilled'":      "straight double quotes",
		".status.reason = OOMKilled":        "function not defined: OOMKilled",
		".status.exit_code = 1":             `ContainerStatus has no field "exit_code"; it has id, `,
		".exitCode = .missing":              `has no field "exitCode"; it has status, info`,
		".status.mounts[0].ro = true":       `Mount has no field "ro"`,
		`.status.exitCode = "nullish"`:      "invalid value",
		".status.exitCode = 1e10":           "invalid value",
		`.status.state = "EXITED"`:          `no value "EXITED"; it has CONTAINER_CREATED, `,
		".status.exitCode":                  "must give the whole reply",
		".status.exitCode == 137":           "must give the whole reply",
		"., .":                              "gives 2 values",
		`.status.id = "x" * 2000000000`:     "memory",
		strings.Repeat(". | ", 1<<20) + ".": "longer than",
	} {
		t.Run(fmt.Sprintf("%.30s", filter), func(t *testing.T) {
			wantError(t, Rule{Method: "ContainerStatus", Edit: filter}.Check(), want)
		})
	}
}

// These fail on the sample, or give a null, only because of what it lacks.
func TestFilterMayNeedARealReply(t *testing.T) {
	for _, filter := range []string{
		".containers[0].metadata.name = (.containers[1].id | ascii_upcase)",
		".containers = [.containers[1], .containers[0]]",
		`.containers[0].labels.a = .containers[0].labels.b`,
		`del(.containers[] | select(.metadata.name == "main"))`,
	} {
		check(t, Rule{Method: "ListContainers", Edit: filter}.Check())
	}
}

func TestFilterThatFailsOnARealReplyFailsTheCall(t *testing.T) {
	for filter, want := range map[string]string{
		`error("no")`:       "error: no",
		"empty":             "gives 0 values",
		".runtimeName = 1":  "no valid VersionResponse",
		"last(range(1e18))": "ran for more than",
	} {
		t.Run(filter, func(t *testing.T) {
			n := startNode(t, `method: Version, times: 1, edit: 'if .version == "real" then `+filter+` end'`)
			_, err := n.call("Version", &cri.VersionResponse{Version: "real"})
			equal(t, "the code", status.Code(err), codes.Internal)
			wantError(t, err, want)
			wantError(t, n.wait(1, 0), "fault 1 has failed: edit: ")
			_, err = n.call("Version", &cri.VersionResponse{Version: "real"})
			check(t, err)
		})
	}
}

func TestMessages(t *testing.T) {
	for rules, want := range map[string]string{
		"drop: true, skip: 1, times: 1":                    "a c",
		"drop: true, container: b":                         "a c",
		"drop: true, times: 1 + drop: true, times: 1":      "c",
		`edit: 'select(.containerId != "a")'`:              "b c",
		"edit: '., .', container: b":                       "a b b c",
		`edit: '., .' + edit: '.containerId += "!"'`:       "a! a! b! b! c! c!",
		"each: true, delay: 1ms":                           "a b c",
		"each: true, error: Aborted, skip: 1":              "a Aborted",
		"each: true, error: Aborted, skip: 1, after: true": "a b Aborted",
		"error: Aborted":                                   "a b c", // it is for the start of the call

		"edit: 'limit(11; repeat(.))' + edit: 'limit(11; repeat(.))'": "Internal",
	} {
		var keys []string
		for rule := range strings.SplitSeq(rules, " + ") {
			keys = append(keys, "method: GetContainerEvents, "+rule)
		}
		n := startNode(t, keys...)
		var got []string
		send := func(event proto.Message) error {
			got = append(got, event.(*cri.ContainerEventResponse).GetContainerId())
			return nil
		}
		for _, name := range []string{"a", "b", "c"} {
			ctx := trace.Scope{Method: calls.Events, ContainerName: name}.With(t.Context())
			err := InjectMessage(ctx, n.client, Call{Message: "an event"}, &cri.ContainerEventResponse{ContainerId: name}, send)
			if err != nil {
				got = append(got, status.Code(err).String())
				break
			}
		}
		equal(t, rules, strings.Join(got, " "), want)
	}
}
