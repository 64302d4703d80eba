package runner

import "slices"

// These are settings of Go's runtime. Each goes before the user's environment, so that the user's own value counts.
const (
	// A run is mostly starts, and a Go program that starts collects its garbage each time that its small heap doubles.
	// This trades a quarter more memory for a quarter less CPU time.
	fewerCollections = "GOGC=300"
	// When no CPU is free, a second thread only costs the time to wake it.
	oneThread = "GOMAXPROCS=1"
)

// workerEnv is for the worker, from which crib's processes in the sandbox inherit it.
func (j Job) workerEnv() []string {
	if j.Crowded {
		return slices.Concat([]string{fewerCollections, oneThread}, j.Env)
	}
	return j.Env
}

// componentEnv is for Kubernetes' programs and etcd.
func (j Job) componentEnv() []string { return slices.Concat([]string{fewerCollections}, j.Env) }
