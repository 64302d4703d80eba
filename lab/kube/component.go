package kube

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"crib/lab/kube/programs"
)

const (
	stopGrace  = time.Second
	maxBackoff = 30 * time.Second
	tailLines  = 12
	maxLog     = 32 << 20
)

// component keeps one program running.
type component struct {
	name    string
	command []string
	caller  Caller
	log     string
	logFrom int64 // where this component's output starts
	stop    func()

	mu     sync.Mutex
	status ComponentStatus
}

func startComponent(name string, program programs.Program, command []string, caller Caller, log string) *component {
	c := &component{
		name: name, command: command, caller: caller, log: log,
		status: ComponentStatus{Name: name, Path: program.Path, Version: program.Version.String(), Running: true},
	}
	if info, err := os.Stat(log); err == nil && info.Size() > maxLog {
		_ = os.Rename(log, log+".1")
	} else if err == nil {
		c.logFrom = info.Size()
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	c.stop = func() {
		cancel()
		<-stopped
	}
	go func() {
		defer close(stopped)
		c.supervise(ctx)
	}()
	return c
}

func (c *component) supervise(ctx context.Context) {
	for backoff := time.Second; ; backoff = min(2*backoff, maxBackoff) {
		began := time.Now()
		exit := c.runOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		slog.Error("a component has died", "component", c.name, "exit", exit, "log", c.log)
		c.update(func(s *ComponentStatus) {
			s.Running, s.Deaths, s.LastExit, s.LogTail = false, s.Deaths+1, exit, c.tail()
		})
		if time.Since(began) > maxBackoff {
			backoff = time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff):
		}
		c.update(func(s *ComponentStatus) { s.Running = true })
	}
}

// runOnce returns how the program ended. Signals go to its whole group, which has any wrapper and what that wraps.
func (c *component) runOnce(ctx context.Context) string {
	log, err := os.OpenFile(c.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, c.command[0], c.command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.caller.Dir, c.caller.Env, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }, stopGrace
	if err := cmd.Start(); err != nil {
		return err.Error()
	}
	_ = cmd.Wait()
	for deadline := time.Now().Add(stopGrace); syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) == nil && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	return cmd.ProcessState.String()
}

func (c *component) update(change func(*ComponentStatus)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.status)
}

func (c *component) inspect() ComponentStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// output returns the end of what the component has logged.
func (c *component) output() string {
	file, err := os.Open(c.log)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err.Error()
	}
	from := min(max(c.logFrom, info.Size()-256<<10), info.Size())
	data := make([]byte, info.Size()-from)
	n, _ := file.ReadAt(data, from)
	return string(data[:n])
}

func (c *component) tail() string {
	lines := strings.Split(strings.TrimSpace(c.output()), "\n")
	// The end of a Go panic is the least of it.
	for i, line := range slices.Backward(lines) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			lines = lines[i:min(i+tailLines, len(lines))]
			break
		}
	}
	var tail strings.Builder
	for _, line := range lines[max(0, len(lines)-tailLines):] {
		fmt.Fprintf(&tail, "    %.400s\n", line)
	}
	return strings.TrimSuffix(tail.String(), "\n")
}
