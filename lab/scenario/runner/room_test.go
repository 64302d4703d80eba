package runner

import (
	"strings"
	"testing"

	"crib/sandbox/doctor"
)

func TestFit(t *testing.T) {
	for _, c := range []struct {
		cost            Cost
		wanted, inotify int
		gibibytes       int64
		runs            int
		why             string
	}{
		{KubeletCost, 12, 128, 16, 12, ""},
		{KubeletCost, 32, 100, 16, 10, "100 of your 128 are left; for more: sudo sysctl"},
		{ClusterCost, 8, 128, 16, 5, "inotify"},
		{ClusterCost, 8, 128, 2, 2, "2.0 GiB is left"},
		{ClusterCost, 8, 21, 0, 1, "inotify"},
		{ClusterCost, 1, 19, 16, 0, "no room for a run"},
	} {
		runs, why, err := c.cost.Fit(c.wanted, doctor.Room{Inotify: c.inotify, InotifyLimit: 128, Memory: c.gibibytes << 30})
		if err != nil {
			why = err.Error()
		}
		if runs != c.runs || !strings.Contains(why, c.why) || (why == "") != (c.why == "") {
			t.Errorf("%+v: got %d, %q", c, runs, why)
		}
	}
}
