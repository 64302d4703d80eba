package runner

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"crib/lab/clock"
	"crib/lab/roles"
	"crib/sandbox/process/proctable"
)

const (
	busyInterval = 500 * time.Millisecond
	// maxWaitFactor bounds how much waiting for a CPU counts, for each unit of work. Go's idle threads wake
	// often, and on a loaded host they wait each time, although nothing depends on them.
	maxWaitFactor = 3
)

// busyMeter is the judge's Busy. It takes a sample when it is asked, which the judge does at least once a second.
type busyMeter struct {
	proc  string // the sandbox's
	clock clock.Clock

	mu      sync.Mutex
	sampled time.Time
	skip    time.Duration          // of the clock, at that sample
	threads map[string]threadTimes // by path
	busy    []interval
}

type interval struct{ from, to time.Time }

// threadTimes is the start of /proc/PID/task/TID/schedstat.
type threadTimes struct{ ran, waited time.Duration }

func (m *busyMeter) since(began time.Time) (total time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A sample is too dear to take after each jump of time. Time that has jumped was idle, and counts as such.
	if skip := m.clock.Skip(); time.Since(m.sampled)-(skip-m.skip) >= busyInterval {
		m.skip = skip
		m.note(time.Now(), readThreads(m.proc))
	}
	for _, i := range m.busy {
		total += max(min(i.to.Sub(i.from), i.to.Sub(began)), 0)
	}
	return total
}

// note counts the time since the last sample as busy if the programs wanted a CPU for half of it.
// A cluster with nothing to do takes a twentieth of an ordinary one.
func (m *busyMeter) note(now time.Time, threads map[string]threadTimes) {
	var ran, waited time.Duration
	for path, t := range threads {
		ran, waited = ran+max(t.ran-m.threads[path].ran, 0), waited+max(t.waited-m.threads[path].waited, 0)
	}
	if !m.sampled.IsZero() && ran+min(waited, maxWaitFactor*ran) >= now.Sub(m.sampled)/2 {
		m.busy = append(m.busy, interval{m.sampled, now})
	}
	m.sampled, m.threads = now, threads
}

// readThreads leaves out containers, which have PID namespaces of their own, and may compute on purpose.
// Whatever has ended meanwhile adds nothing, so a sandbox that has stopped is not busy.
func readThreads(proc string) map[string]threadTimes {
	threads := map[string]threadTimes{}
	processes, _ := filepath.Glob(proc + "/[0-9]*")
	for _, process := range processes {
		if !roles.SharesPIDs(process, proc+"/1") {
			continue
		}
		tasks, _ := filepath.Glob(process + "/task/*")
		for _, task := range tasks {
			var t threadTimes
			text, _ := os.ReadFile(task + "/schedstat")
			if _, err := fmt.Sscan(string(text), &t.ran, &t.waited); err != nil { // only a kernel with CONFIG_SCHED_INFO has it
				t.ran = proctable.CPUTime(task)
			}
			threads[task] = t
		}
	}
	return threads
}
