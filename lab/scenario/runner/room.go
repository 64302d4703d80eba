package runner

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"crib/sandbox/doctor"
)

// Cost is what one run takes of the host.
type Cost struct {
	Inotify int
	Memory  int64
}

// A kubelet takes 7 inotify instances, an API server 6, a controller manager 5, and crib's plugins, CDI and the
// watch for CSI drivers one each. The memory is what one more run adds, since all share their programs' pages.
var (
	KubeletCost = Cost{9, 100 << 20}
	ClusterCost = Cost{21, 650 << 20}
)

// WithNodes adds some nodes to a cluster's first.
func (c Cost) WithNodes(added int) Cost {
	return Cost{c.Inotify + added*10, c.Memory + int64(added)*KubeletCost.Memory}
}

// Check says what the host lacks for it.
func (c Cost) Check(room doctor.Room) error {
	switch {
	case room.Inotify < c.Inotify:
		return fmt.Errorf("that takes %d inotify instances, and %d of your %d are left; for more: %s",
			c.Inotify, room.Inotify, room.InotifyLimit, doctor.RaiseInotify)
	case room.Memory < c.Memory:
		return fmt.Errorf("that takes %s of memory, and %s is left",
			humanize.IBytes(uint64(c.Memory)), humanize.IBytes(uint64(room.Memory)))
	}
	return nil
}

// OnContainerd adds what that takes: two instances, and with a cgroup one for each container, of which this allows six.
func (c Cost) OnContainerd() Cost { return Cost{c.Inotify + 8, c.Memory + 50<<20} }

// spareInotify is left for the user's other programs, such as an editor that starts meanwhile.
const spareInotify = 8

// InotifyFor returns how many instances must be left for that many runs at once.
func (c Cost) InotifyFor(runs int) int { return runs*c.Inotify + spareInotify }

// Fit returns how many of the wanted runs the host has room for at once, and why if that is fewer. A run that lacks
// an inotify instance, or loses a program to the OOM killer, could get a wrong verdict.
func (c Cost) Fit(wanted int, room doctor.Room) (runs int, whyFewer string, _ error) {
	lacksInotify := fmt.Sprintf("each takes %d inotify instances, and %d of your %d are left; for more: %s",
		c.Inotify, room.Inotify, room.InotifyLimit, doctor.RaiseInotify)
	if room.Inotify < c.Inotify {
		return 0, "", fmt.Errorf("there is no room for a run: %s", lacksInotify)
	}
	byInotify := max((room.Inotify-spareInotify)/c.Inotify, 1)
	byMemory := int(max(room.Memory/4*3/c.Memory, 1)) // a quarter is left for the pods
	switch {
	case wanted <= min(byInotify, byMemory):
		return wanted, "", nil
	case byInotify <= byMemory:
		return byInotify, lacksInotify, nil
	}
	return byMemory, fmt.Sprintf("each takes %s of memory, and %s is left",
		humanize.IBytes(uint64(c.Memory)), humanize.IBytes(uint64(room.Memory))), nil
}
