package races

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"syscall"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	kubelettypes "k8s.io/kubelet/pkg/types"

	"crib/cri/client"
	"crib/lab/supervise"
	"crib/lab/trace"
)

// exit uses a signal and not StopContainer, which would tell the runtime and the invariants that the end was wanted.
func (t target) exit(ctx context.Context) (supervise.Check, error) {
	c, pid, err := t.runningContainer(ctx)
	if err != nil {
		return nil, err
	}
	t.record(fmt.Sprintf("the process of %s/%s is killed", t.pod.Name, c.GetMetadata().GetName()))
	query := trace.Query{Filter: trace.Filter{Containers: []string{c.GetId()}}, Since: time.Now(), PastOnly: true}
	// The kubelet asks for a container's status when its poll of the runtime (PLEG) shows a change.
	hasAsked := func(ctx context.Context) bool {
		for events, err := range trace.Events(ctx, t.Sandbox, query) {
			exited := slices.IndexFunc(events, func(e trace.Event) bool { return e.Action == trace.Exited })
			return err == nil && exited >= 0 && slices.ContainsFunc(events[exited:], func(e trace.Event) bool {
				return e.Kind == trace.Reply && e.Method == "ContainerStatus" && e.Caller == trace.Kubelet
			})
		}
		return false
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		return nil, nothing("kill process %d: %v", pid, err)
	}
	return hasAsked, nil
}

func (t target) runningContainer(ctx context.Context) (_ *cri.Container, pid int, _ error) {
	runtime, err := client.Dial(t.Info.Layout.CRISocket())
	if err != nil {
		return nil, 0, err
	}
	defer runtime.Close()
	list, err := runtime.ListContainers(ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{
		State:         &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING},
		LabelSelector: map[string]string{kubelettypes.KubernetesPodUIDLabel: string(t.pod.UID)},
	}})
	if err != nil {
		return nil, 0, fmt.Errorf("list the containers of pod %s: %w", t.pod.Name, client.Plain(err))
	}
	for _, c := range list.GetContainers() {
		if !matches(t.container, c.GetMetadata().GetName()) {
			continue
		}
		status, err := runtime.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: c.GetId(), Verbose: true})
		if err != nil {
			return nil, 0, fmt.Errorf("find the process of %s: %w", c.GetMetadata().GetName(), client.Plain(err))
		}
		var info struct{ PID int }
		if json.Unmarshal([]byte(status.GetInfo()["info"]), &info) == nil && info.PID > 1 { // else it has just ended
			return c, info.PID, nil
		}
	}
	return nil, 0, nothing("no container %q of pod %s is running", t.container, t.pod.Name)
}
