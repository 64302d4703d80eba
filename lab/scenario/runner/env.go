package runner

import (
	"os"
	"slices"
	"strings"
)

// These are settings of Go's runtime. If the user has set one, that value counts.
const (
	// A run is mostly starts, and a Go program that starts collects its garbage each time that its small heap doubles.
	// This trades a quarter more memory for a quarter less CPU time.
	fewerCollections = "GOGC=300"
	// When no CPU is free, a second thread only costs the time to wake it.
	oneThread = "GOMAXPROCS=1"
)

// workerSettings are for the worker, from which crib's processes in the sandbox inherit them.
func (j Job) workerSettings() []string {
	if !j.Crowded {
		return nil
	}
	return slices.DeleteFunc([]string{fewerCollections, oneThread}, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, isSet := os.LookupEnv(name)
		return isSet
	})
}

// userEnv is a worker's environment as the user had it.
func (j Job) userEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return slices.Contains(j.Added, variable) })
}

// componentEnv is for Kubernetes' programs and etcd. The last value of a variable counts.
func (j Job) componentEnv() []string { return append([]string{fewerCollections}, j.userEnv()...) }
