package pod

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/internal/thread"
	"crib/sandbox/initproc"
	"crib/sandbox/process/sealed"
)

const holderTimeout = 30 * time.Second

// HoldPID makes sure that the pod's PID namespace exists, and that the path p.PID leads to it.
//
// A bind mount is not enough for this kind of namespace: once its PID 1 has exited, no process can
// start in it. So the first container that needs it starts a holder, a PID 1 that only sleeps.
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
	err = thread.Pooled(func() (err error) {
		// The holder must not stay in the node's network, which any process in the pod could read in /proc/1/net.
		if err := Join(p.Network, unix.CLONE_NEWNET); err != nil {
			return err
		}
		p.holder, err = binary.Start(initproc.HolderName, [3]*os.File{null, stdout, null}, syscall.ProcAttr{
			Dir: empty, Env: sealed.Env, Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID},
		})
		return err
	})
	stdout.Close()
	if err != nil {
		return err
	}
	// The holder closes its stdout when it is ready. A container in the node's PID namespace may stop it before that.
	_ = ready.SetReadDeadline(time.Now().Add(holderTimeout)) // a pipe always takes a deadline
	if _, err := io.Copy(io.Discard, ready); err != nil {
		p.holder.Signal(syscall.SIGKILL)
		p.holder.Wait()
		return fmt.Errorf("wait for the holder: %w", err)
	}
	return nil
}
