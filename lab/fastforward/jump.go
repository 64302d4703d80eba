package fastforward

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/spec"
	"crib/sandbox/layout"
	"crib/sandbox/process/proctable"
)

// A jump is a quarter of the time since something last happened, within these bounds. So what follows from an event
// takes about as long as in real time. Only on a quiet node can a timer be a whole second late, and a loop with a
// shorter period then runs once for each jump, which is most of the gain.
const minJump, maxJump = 50 * time.Millisecond, time.Second

// The pause between two looks at the processes is an eighth of the wait so far, within these bounds.
const minPause, maxPause = 100 * time.Microsecond, 20 * time.Millisecond

// keeper moves a sandbox's clock.
type keeper struct {
	layout layout.Layout
	node   *rpc.Client
	api    netip.Addr // at which the kubelets of added nodes reach the API server

	mu        sync.Mutex
	speed     spec.Time
	file      clock.File       // open once time is fast
	saved     time.Duration    // the skip that the sandbox's next start would have
	processes map[int]*process // all others in the sandbox
	guests    []*process
	busy      *process  // the last that has kept time from jumping, or nil for a hold
	jumped    time.Time // the real time of the last jump
}

// jumpUntil returns once the node's time has reached end. It waits for holds up to the reason heeds.
func (k *keeper) jumpUntil(ctx context.Context, heeds clock.Reason, end time.Time) error {
	for waitingSince := time.Now(); ctx.Err() == nil; {
		left := time.Until(end.Add(-k.file.Skip()))
		if left <= 0 {
			return nil
		}
		hasJumped, err := k.tryJump(heeds, left)
		if err != nil {
			return err
		}
		if hasJumped {
			waitingSince = time.Now()
		}
		// Go's own timers are too coarse for this.
		pause := unix.NsecToTimespec(int64(min(max(time.Since(waitingSince)/8, minPause), maxPause)))
		_ = unix.Nanosleep(&pause, nil)
	}
	return ctx.Err()
}

// tryJump jumps by up to limit, if all is at rest.
func (k *keeper) tryJump(heeds clock.Reason, limit time.Duration) (hasJumped bool, _ error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.busy != nil && k.busy.isAwake() { // the usual case, which takes one read
		return false, nil
	}
	k.look()
	if k.busy = nil; k.file.IsHeld(clock.Works, heeds) {
		return false, nil
	}
	if k.busy = k.firstAwake(); k.busy != nil {
		return false, nil
	}
	k.examine(func(*process) bool { return true })
	isAwaited := k.awaitsContainer()
	if isAwaited {
		if k.busy = k.firstAtWork(); k.busy != nil {
			return false, nil
		}
	}
	unlock, err := k.file.LockOut(clock.Works, heeds)
	if err != nil {
		return false, nil // a hold has just begun
	}
	defer unlock()
	// A thread may have woken one that was seen asleep, and then gone to sleep itself. But then it has used some CPU.
	if k.busy = k.refresh(); k.busy != nil {
		return false, nil
	}

	now := time.Now().Add(k.file.Skip())
	by := min(max(now.Sub(k.file.Stirred())/4, minJump), maxJump, limit)
	if isAwaited {
		return true, k.jump(min(by, k.safeJump(now)))
	}
	for _, p := range k.processes {
		p.hasRun = false
	}
	return true, k.jump(by)
}

// jump moves every clock before it wakes any program, so that none gets a message from its future.
func (k *keeper) jump(by time.Duration) error {
	skip := k.file.Skip()
	for _, p := range k.processes {
		p.adopt(skip)
	}
	skip += by
	if skip > k.saved {
		k.saved = skip + time.Minute
		if err := clock.Save(k.layout, k.saved); err != nil {
			return err
		}
	}
	if err := k.file.SetSkip(skip); err != nil {
		return err
	}
	programs := k.programs()
	for _, p := range programs {
		_ = p.clock.SetSkip(skip - p.missed) // it fails only for a process that has ended
	}
	for _, p := range programs {
		p.poller.wake()
	}
	k.endSleeps()
	k.jumped = time.Now()
	return nil
}

// programs returns the processes that are on the clock.
func (k *keeper) programs() (programs []*process) {
	for _, p := range k.processes {
		if p.clock != nil {
			programs = append(programs, p)
		}
	}
	return append(programs, k.guests...)
}

// look brings up to date what is known of the processes that have come to rest.
func (k *keeper) look() {
	k.refresh()
	k.examine(func(p *process) bool { return !p.isRunning })
	k.endSleeps()
}

func (k *keeper) examine(isAtRest func(*process) bool) {
	skip := k.file.Skip()
	for _, p := range k.processes {
		if p.isStale && isAtRest(p) {
			p.examine(skip)
		}
	}
}

// refresh finds the processes that have come and gone. It returns one that has run since the last call, if any has.
func (k *keeper) refresh() (busy *process) {
	pids, _ := proctable.PIDs()
	for _, pid := range pids {
		if pid != self && k.processes[pid] == nil {
			k.processes[pid] = newProcess(pid)
		}
	}
	for pid, p := range k.processes {
		if !p.readCPU() {
			p.close()
			delete(k.processes, pid)
		}
		if p.isRunning {
			busy = p
		}
	}
	return busy
}

// firstAwake returns a process with a thread that runs, or could, or waits for the disk.
func (k *keeper) firstAwake() *process {
	// A guest's CPU time cannot be read from here, so it is looked at twice.
	if p := k.firstAwakeGuest(); p != nil {
		return p
	}
	for _, isLikely := range []bool{true, false} {
		for _, p := range k.processes {
			if p.isRunning == isLikely && p.isAwake() {
				return p
			}
		}
	}
	return k.firstAwakeGuest()
}

func (k *keeper) endSleeps() {
	skip := k.file.Skip()
	for _, p := range k.processes {
		p.endSleeps(skip)
	}
}

// watchSleeps notes when each sleep begins, and ends it in time, also while no jump is wanted.
func (k *keeper) watchSleeps() {
	for range time.Tick(time.Second / 2) {
		k.mu.Lock()
		k.look()
		k.mu.Unlock()
	}
}

func (k *keeper) lastObstacle(context.Context, rpc.None) (string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case time.Since(k.jumped) < time.Second:
		return "", nil
	case k.busy == nil:
		return "a call or a command is at work", nil
	}
	return k.busy.String() + " is at work", nil
}
