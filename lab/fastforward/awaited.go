package fastforward

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"crib/lab/clock"
	"crib/lab/roles"
)

// A container is not on the clock, but for its sleeps. A server that takes 200 ms over a probe, or five seconds over
// SIGTERM, may wait in poll(2) all that time. A jump would then invent a timeout. So while the node waits for a
// container, with a limit, time stays real if some container has stirred and now waits in a way that a jump cannot end.

// awaitsContainer reports whether a grace period, an exec, or a probe or a hook over the network is under way.
func (k *keeper) awaitsContainer() bool {
	if k.file.IsHeld(clock.AwaitsContainer, clock.AwaitsContainer) {
		return true
	}
	isStirring := false
	for _, p := range k.processes {
		isStirring = isStirring || p.clock == nil && p.hasRun
	}
	return isStirring && slices.ContainsFunc(k.programs(), func(p *process) bool { return p.isKubelet && p.hasDialled() })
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

// isChildOfMachine is how to know the kubelet, since a user's build may have any name.
func (p *process) isChildOfMachine() bool {
	parent, _ := p.stat()
	return (&process{pid: parent}).read("comm") == string(roles.Machine)
}

// hasDialled reports whether the kubelet has a connection to a pod. It closes that after each probe.
// Its API server is on loopback, and the connections that it accepts are on an IPv6 socket.
func (p *process) hasDialled() bool {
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
		return isIPv4 && !netip.AddrFrom4(address.Addr).IsLoopback()
	})
}
