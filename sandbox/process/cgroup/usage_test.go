package cgroup

import (
	"os"
	"testing"
	"time"

	"crib/sandbox/api"
)

func TestMeasure(t *testing.T) {
	g := Group(t.TempDir())
	for name, text := range map[string]string{
		"cpu.stat":       "usage_usec 30\nuser_usec 20\nsystem_usec 10\n",
		"memory.current": "1000\n",
		"memory.stat":    "anon 600\nfile 400\ninactive_file 300\n",
		"pids.max":       "max\n",
		"io.stat":        "8:16 rbytes=1 wbytes=2 rios=3 wios=4 dbytes=0 dios=0\n",
		"cpu.pressure":   "some avg10=1.50 avg60=0.00 avg300=0.00 total=7\nfull avg10=0.00 avg60=0.00 avg300=0.25 total=2\n",
	} {
		if err := os.WriteFile(g.file(name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var s api.Usage
	g.Measure(&s)
	c := s.Cgroup
	if s.CPU() != 30*time.Microsecond || s.WorkingSet != 700 || s.Anonymous != 600 || *c.Cache != 400 || *c.MaxThreads != 0 {
		t.Errorf("got %+v", s)
	}
	if c.Periods != nil || c.Peak != nil || c.IOPressure != nil {
		t.Errorf("figures without a source: %+v", c)
	}
	if want := (api.DiskUsage{Major: 8, Minor: 16, ReadBytes: 1, WrittenBytes: 2, Reads: 3, Writes: 4}); c.Disks[0] != want {
		t.Errorf("got %+v, want %+v", c.Disks, want)
	}
	want := api.Pressure{Some: api.Stall{Avg10: 1.5, Total: 7 * time.Microsecond}, Full: api.Stall{Avg300: 0.25, Total: 2 * time.Microsecond}}
	if *c.CPUPressure != want {
		t.Errorf("got %+v, want %+v", c.CPUPressure, want)
	}
}
