package machine

import (
	"testing"

	"crib/lab/spec"
)

func TestFilesOfCoresAndCaches(t *testing.T) {
	files, shape := newTree(), spec.Shape{CPUs: 48, NUMA: 2, Threads: 2, L3Caches: 3}
	addCores(files, shape)
	addCaches(files, shape)
	for name, want := range map[string]string{
		"topology/core_id":              "17",
		"topology/physical_package_id":  "1",
		"topology/thread_siblings_list": "17,41",
		"cache/index3/id":               "4",
		"cache/index3/shared_cpu_list":  "16-19,40-43",
		"cache/index3/shared_cpu_map":   "00000f00,000f0000",
	} {
		if got := files.files[dirOfCPU(41)+"/"+name]; got != want+"\n" {
			t.Errorf("%s of CPU 41: got %q, want %q", name, got, want)
		}
	}
}
