package spec

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"crib/sandbox/api"
)

func TestImpossibleShapes(t *testing.T) {
	for text, want := range map[string]string{
		`{"cpus": 1024, "numa": 64, "memory": "1Pi", "swap": "0", "hugepages": {"2Mi": 512, "1Gi": 3}}`: "",

		`{"cpus": 1025}`:                               "want 1 to 1024",
		`{"cpus": 128, "numa": 65}`:                    "want 1 to 64",
		`{"cpus": 2, "numa": 3}`:                       "more NUMA nodes than the 2 CPUs",
		`{"memory": "256"}`:                            "want at least 128Mi",
		`{"memory": "512m"}`:                           "not a size",
		`{"memory": "1e999999999"}`:                    "not a size",
		`{"memory": "2Pi"}`:                            "more than the limit",
		`{"swap": "-1Gi"}`:                             "not a size",
		`{"disk": "10"}`:                               "want at least 1Mi",
		`{"image-disk": "10"}`:                         "--image-disk 10: want at least 1Mi",
		`{"hugepages": {"2M": 1}}`:                     "not a size of huge page",
		`{"hugepages": {"2Mi": -1}}`:                   "cannot be negative",
		`{"hugepages": {"1Gi": 9007199254740992}}`:     "raise --memory",
		`{"memory": "1Gi", "hugepages": {"2Mi": 512}}`: "raise --memory",

		`{"cpus": 8, "numa": 2, "threads": 2, "siblings": "adjacent", "l3-caches": 2}`: "",

		`{"cpus": 18, "threads": 9}`:                            "want 1 to 8",
		`{"cpus": 7, "threads": 2}`:                             "a multiple of 2",
		`{"cpus": 4, "threads": 2, "numa": 3}`:                  "more NUMA nodes than the 2 cores",
		`{"cpus": 10, "threads": 2, "numa": 2, "l3-caches": 3}`: "want 1 to 2",
		`{"siblings": "adjacent"}`:                              "raise --threads",

		`{"cpus": 2, "numa": 2, "memory": "4Gi", "hugepages": {"1Gi": 3}}`: "a NUMA node's 2Gi",
		`{"memory": "2Gi", "hugepages": {"1Gi": 1, "2Mi": 600}}`:           "raise --memory",
	} {
		var s Shape
		err := json.Unmarshal([]byte(text), &s)
		if err == nil {
			err = s.Validate()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// A shape reaches the role as text, and is then spread over its NUMA nodes. Neither step may lose any of it.
func TestShapeArrivesWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		asked := Shape{NUMA: 1 + random.IntN(maxNUMA), Memory: maxNUMA*minMemory + Size(random.Int64N(1<<(1+random.IntN(49))))}
		asked.CPUs = asked.NUMA + random.IntN(maxCPUs-asked.NUMA+1)
		var options api.Options
		if err := asked.AddTo(&options); err != nil {
			t.Fatal(err)
		}
		s, err := ShapeOf(options)
		if err != nil {
			t.Fatal(err)
		}
		cpus, memory := 0, Size(0)
		for node := range s.NUMA {
			cpus += Share(s.CPUs, s.NUMA, node)
			memory += s.MemoryOf(node)
		}
		if cpus != asked.CPUs || memory != asked.Memory/Kibibyte*Kibibyte {
			t.Errorf("%s arrives as %d CPUs and %v", asked.Topology(), cpus, memory)
		}
	}
}
