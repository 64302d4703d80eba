package pod

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/internal/thread"
	"crib/sandbox/initproc"
	"crib/sandbox/process/sealed"
)

// HoldPID makes p.PID lead to the pod's PID namespace. That is the one kind
// which a mount cannot keep usable, so the first container to need it starts a holder.
func (p *Pod) HoldPID(binary sealed.Binary) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return cause.WrongState.Errorf("pod %s is stopped", p.ID)
	}
	if p.holder != nil && !p.holder.Exited() {
		return nil
	}
	if err := p.startHolder(binary); err != nil {
		return fmt.Errorf("create the PID namespace of pod %s: %w", p.ID, err)
	}
	if err := os.RemoveAll(p.PID); err != nil {
		return err
	}
	return os.Symlink(fmt.Sprintf("/proc/%d/ns/pid", p.holder.PID), p.PID)
}

func (p *Pod) startHolder(binary sealed.Binary) error {
	empty := filepath.Join(p.dir, "empty")
	if err := os.MkdirAll(empty, 0o500); err != nil {
		return err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	ready, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	err = thread.Disposable(func() (err error) {
		// Any process in the pod can read /proc/1/net.
		if err := Join(p.Network, unix.CLONE_NEWNET); err != nil {
			return err
		}
		p.holder, err = binary.Start(initproc.HolderName, [3]*os.File{null, stdout, null}, syscall.ProcAttr{
			Dir: empty, Env: sealed.Light, Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID},
		})
		return err
	})
	stdout.Close()
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, ready)
	return err
}
