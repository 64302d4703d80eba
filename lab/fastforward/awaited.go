package fastforward

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"crib/lab/clock"
	"crib/lab/roles"
	"crib/sandbox/process/proctable"
)

// Most containers are not on the clock, but for their sleeps. A server that takes 200 ms over a probe, or five seconds
// over SIGTERM, may wait in poll(2) all that time, and a jump would then invent a timeout. So while the node waits for
// a container, with a limit, time stays real if some container has stirred and now waits in a way that no jump can end.

// awaitsContainer reports whether a grace period, an exec, or a probe or a hook over the network is under way.
func (k *keeper) awaitsContainer() bool {
	if k.file.IsHeld(clock.AwaitsContainer, clock.AwaitsContainer) {
		return true
	}
	isStirring := false
	for _, p := range k.processes {
		isStirring = isStirring || p.hasRun && (p.clock == nil || p.isAdopted)
	}
	probes := func(p *process) bool { return p.isKubelet && p.hasDialled(k.api) }
	return isStirring && slices.ContainsFunc(k.programs(), probes)
}

// firstAtWork returns a process that has run, and now waits for something other than the node's clock.
func (k *keeper) firstAtWork() *process {
	for _, p := range k.processes {
		if p.clock == nil && p.hasRun && slices.ContainsFunc(p.threads, func(t *thread) bool { return t.isInRealTime }) {
			return p
		}
	}
	return nil
}

// safeJump returns how far time may jump while the node waits for a container. One jump must not pass both a timer of
// the container's and the limit of that wait, or the two would fire at once.
func (k *keeper) safeJump(now time.Time) time.Duration {
	safe := maxJump
	for _, p := range k.processes {
		if end := p.firstWake(); p.isAdopted {
			safe = min(safe, minJump)
		} else if !end.IsZero() {
			safe = min(safe, max(end.Sub(now), time.Millisecond))
		}
	}
	return safe
}

// isChildOfMachine is how to know the kubelet, since a user's build may have any name.
func (p *process) isChildOfMachine() bool {
	return (&process{pid: proctable.Parent(p.pid)}).read("comm") == string(roles.Machine)
}

// hasDialled reports whether the kubelet has a connection to a pod. It closes that after each probe.
// Its API server is on loopback or at api, and the connections that it accepts are on an IPv6 socket.
func (p *process) hasDialled(api netip.Addr) bool {
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.pid))
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		theirs, _ := strconv.Atoi(entry.Name())
		fd, err := copyDescriptor(p.pid, theirs)
		if err != nil {
			return false // it has been closed
		}
		defer unix.Close(fd)
		peer, _ := unix.Getpeername(fd)
		address, isIPv4 := peer.(*unix.SockaddrInet4)
		return isIPv4 && !netip.AddrFrom4(address.Addr).IsLoopback() && netip.AddrFrom4(address.Addr) != api
	})
}
