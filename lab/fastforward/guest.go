package fastforward

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/clock/vdso"
	"crib/lab/roles"
	"crib/sandbox/layout"
)

// enter adds a guest: a process outside the sandbox that is on its clock. The role cannot see its pid, so the call has
// the address of its shim's data, and three files: its memory, its threads and its poller.
const enter rpc.FileCall[int64, rpc.None] = "Enter"

// Enter puts this process on the clock of a sandbox whose time is fast. Time then jumps only while it sleeps too.
func Enter(ctx context.Context, l layout.Layout) error {
	defer clock.Of(l).Hold(clock.Works).Close()
	if err := clock.Of(l).Join(); err != nil {
		return err
	}
	own, err := vdso.Open(self)
	if err != nil {
		return err
	}
	defer own.Close()
	tasks, err := os.Open("/proc/self/task")
	if err != nil {
		return err
	}
	defer tasks.Close()
	fd, err := openPoller(self)
	if err != nil {
		return err
	}
	poller := os.NewFile(uintptr(fd), "eventfd")
	defer poller.Close()
	role := rpc.NewClient(roles.Clock.Socket(l))
	defer role.Close()
	if _, err := enter.Do(ctx, role, own.Data, []*os.File{own.Mem, tasks, poller}, nil); err != nil {
		return fmt.Errorf("get on the node's clock: %w", err)
	}
	return nil
}

func (k *keeper) enter(_ context.Context, data int64, fds []int, _ <-chan syscall.Signal) (none rpc.None, _ error) {
	if len(fds) != 3 {
		return none, errors.New("a guest's files are missing")
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.guests = append(k.guests, &process{
		onClock: onClock{clock: &vdso.Clock{Mem: os.NewFile(uintptr(fds[0]), "mem"), Data: data}, poller: poller(fds[2])},
		tasks:   os.NewFile(uintptr(fds[1]), "task"),
	})
	return none, nil
}

// firstAwakeGuest never returns one that has ended, since that has no threads.
func (k *keeper) firstAwakeGuest() *process {
	if i := slices.IndexFunc(k.guests, (*process).isAwake); i >= 0 {
		return k.guests[i]
	}
	return nil
}
