package node

import (
	"context"
	"net/http"
	"time"

	"crib/sandbox/api"
	"crib/stream"
)

// Observer is told what the node does. Its methods run in PID 1, some with the node's lock
// held, so they must not block. Each context is that of the call which caused the step.
type Observer interface {
	// Starting is the first call. Nothing else runs yet.
	Starting(api.Config) error
	// Handle may add calls of the observer's own to the node's socket.
	Handle(*http.ServeMux)

	ServerStarted()
	ServerEnded(exitCode int)
	// Stopped is the last call. It may wait for a moment.
	Stopped()

	// These two are for the containers of another runtime, if the observer runs one. They may wait.
	// StopForeign returns how many have outlasted the grace period. If isFinal, no other may start.
	StopForeign(ctx context.Context, grace time.Duration, isFinal bool) (int, error)
	FreezeForeign() (kill func())

	PodStarted(context.Context, api.Pod)
	PodStopped(context.Context)

	ContainerCreated(context.Context, api.ContainerFiles)
	ContainerStarting(ctx context.Context, id string)
	// ContainerChanged comes when a container's process has started, and when it has exited.
	ContainerChanged(api.Status)
	ContainerRemoved(ctx context.Context, id string)

	// SessionHooks is asked for each streaming URL. The hooks may wrap runtime.
	SessionHooks(ctx context.Context, runtime stream.Runtime) stream.Hooks
}
