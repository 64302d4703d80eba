package cri

import (
	"context"
	"log/slog"
	"os"
	"syscall"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// WhenAbandoned is an annotation of a pod, with the value "stop" or "remove". The client
// that owns the pod holds a flock(2) on the file at Layout.OwnerLock, which the kernel
// releases when that client exits. The server then stops or removes the pod.
// So "crib run" leaves nothing running even if it is killed.
const WhenAbandoned = "crib.internal/when-abandoned"

// watchOwner carries out the pod's WhenAbandoned annotation, if it has one. It does not block.
func (r *Runtime) watchOwner(p *pod) {
	action := p.config().GetAnnotations()[WhenAbandoned]
	if action == "" {
		return
	}
	go func() {
		waitForUnlock(r.info.Layout.OwnerLock(p.config().GetMetadata().GetUid()))
		_, err := r.StopPodSandbox(context.Background(), &cri.StopPodSandboxRequest{PodSandboxId: p.ID})
		if action == "remove" { // tries a failed stop again, so its error is the one to report
			_, err = r.RemovePodSandbox(context.Background(), &cri.RemovePodSandboxRequest{PodSandboxId: p.ID})
		}
		if err != nil {
			slog.Warn("could not clean up after a client that has gone", "pod", p.ID, "error", err)
		}
	}()
}

// waitForUnlock returns once no process holds a lock on the file, and deletes it.
func waitForUnlock(path string) {
	file, err := os.Open(path)
	if err != nil {
		return // without a file there is no owner to wait for
	}
	defer file.Close()
	for {
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != syscall.EINTR {
			break
		}
	}
	_ = os.Remove(path)
}
