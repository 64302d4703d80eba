package cri

import (
	"context"
	"log/slog"
	"os"
	"syscall"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// WhenAbandoned is an annotation of a pod, with the value "stop" or "remove". Its
// client holds a lock on the layout's Lifeline, and the server does that to the
// pod once the lock is free. So "crib run" leaves nothing running even if it is killed.
const WhenAbandoned = "crib.internal/when-abandoned"

func (r *Runtime) watchOwner(p *pod) {
	action := p.config().GetAnnotations()[WhenAbandoned]
	if action == "" {
		return
	}
	go func() {
		if lifeline, err := os.Open(r.info.Layout.OwnerLock(p.config().GetMetadata().GetUid())); err == nil {
			for syscall.Flock(int(lifeline.Fd()), syscall.LOCK_EX) == syscall.EINTR { //nolint:revive // nothing to do but retry
			}
			_ = os.Remove(lifeline.Name())
			lifeline.Close()
		}
		_, err := r.StopPodSandbox(context.Background(), &cri.StopPodSandboxRequest{PodSandboxId: p.ID})
		if action == "remove" {
			_, err = r.RemovePodSandbox(context.Background(), &cri.RemovePodSandboxRequest{PodSandboxId: p.ID})
		}
		if err != nil {
			slog.Warn("could not clean up after a client that has gone", "pod", p.ID, "error", err)
		}
	}()
}
