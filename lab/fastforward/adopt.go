package fastforward

import (
	"time"

	"crib/lab/clock/vdso"
)

// adopt puts a Go program that crib has not started on the clock, such as a controller or a driver in a pod. It is
// called before each jump, so the program misses none since its start. It must not take the earlier ones either, which
// would fire all its timers. Only its wall clock catches up with them.
func (p *process) adopt(skip time.Duration) {
	if len(p.threads) < 2 { // Go always has more, and this may be a shell that has yet to execute the program
		p.isForeign = false
		return
	}
	if p.clock != nil || p.isForeign || p.isRole() { // a role that has only just started will join by itself
		return
	}
	p.isForeign = true
	theirs, err := vdso.Open(p.pid)
	if err != nil {
		return
	}
	if theirs.HasShim() || theirs.Install(0, skip, true) != nil { // it is another crib's, or no Go program
		theirs.Close()
		return
	}
	p.onClock = onClock{clock: theirs, isAdopted: true, missed: skip}
	p.poller, _ = openPoller(p.pid) // examine tries again
	for _, t := range p.threads {
		t.sleep = sleep{}
	}
}
