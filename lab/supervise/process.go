package supervise

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"crib/lab/clock"
	"crib/lab/programs"
)

const (
	// StopGrace is the time between SIGTERM and SIGKILL.
	StopGrace  = time.Second
	maxBackoff = 30 * time.Second
	// stableAfter is how long a program must run for its earlier deaths to be no crash loop.
	stableAfter = 30 * time.Second
	tailLines   = 12
	maxLogSize  = 32 << 20
)

// Caller describes the shell that ran the command. Components inherit its directory and environment.
type Caller struct {
	Dir     string
	Env     []string
	Timeout time.Duration // for each step
}

// Command says how to run one component, and how to tell whether it works.
type Command struct {
	Name    string
	Program programs.Program
	Args    []string // with the path first
	Caller  Caller
	Env     []string    // these override the Caller's
	Clock   clock.Clock // the Group sets it

	// These three may be nil.
	Run     Runner                         // in place of Exec
	Answers Check                          // whether it does its work
	Inspect func(context.Context, *Status) // adds what only Run can know
}

// A Runner runs a command until it exits or ctx ends, and returns how it ended.
// If the process is its own child, it passes the pid to started.
type Runner func(ctx context.Context, c Command, log *os.File, started func(pid int)) string

// Sbin is added to every PATH. nft is there, and an ordinary user's PATH lacks it.
const Sbin = ":/usr/local/sbin:/usr/sbin:/sbin"

// Environ returns the command's environment. It leaves out the caller's proxy settings, which would divert the
// components' calls to one another, and ETCD_ variables, which would clash with etcd's flags.
func (c Command) Environ() (kept []string) {
	for _, variable := range c.Caller.Env {
		switch name, _, _ := strings.Cut(variable, "="); {
		case strings.HasSuffix(strings.ToUpper(name), "_PROXY"), strings.HasPrefix(name, "ETCD_"):
		case name == "PATH":
			kept = append(kept, variable+Sbin)
		default:
			kept = append(kept, variable)
		}
	}
	return append(kept, c.Env...) // the last value of a variable counts
}

// Process keeps one Command running.
type Process struct {
	Command
	log       string
	logOffset int64 // where its output starts in log, which also holds that of earlier starts
	cancel    context.CancelFunc
	ended     chan struct{} // closed after Stop, once it has exited
	died      chan struct{} // closed at its first death

	mu     sync.Mutex
	status Status
	// streak counts the deaths since the program last ran for stableAfter.
	streak  int
	started time.Time
	stopped bool
}

func start(c Command, log string) *Process {
	ctx, cancel := context.WithCancel(context.Background())
	p := &Process{
		Command: c, log: log, cancel: cancel, ended: make(chan struct{}), died: make(chan struct{}),
		status: Status{Name: c.Name, Path: c.Program.Path, Version: c.Program.Version.String(), Running: true},
	}
	if p.Run == nil {
		p.Run = Exec
	}
	if info, err := os.Stat(log); err == nil && info.Size() > maxLogSize {
		_ = os.Rename(log, log+".1")
	} else if err == nil {
		p.logOffset = info.Size()
	}
	go p.supervise(ctx)
	return p
}

// Stop returns once the program has exited. It is safe to repeat.
func (p *Process) Stop() {
	p.cancel()
	<-p.ended
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.Running, p.status.PID, p.stopped = false, 0, true
}

// supervise runs the program, and restarts it each time that it dies, until ctx ends.
func (p *Process) supervise(ctx context.Context) {
	defer close(p.ended)
	for {
		p.markStarted()
		exit := p.runOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		slog.Error("a component has died", "component", p.Name, "exit", exit, "log", p.log)
		backoff := p.markDead(exit)
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff):
		}
	}
}

// runOnce runs the program to its end, and returns how it ended.
func (p *Process) runOnce(ctx context.Context) string {
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	return p.Run(ctx, p.Command, log, p.setPID)
}

// Exec is the plain Runner. Signals go to the program's whole process group, in case it is a script.
func Exec(ctx context.Context, command Command, log *os.File, started func(pid int)) string {
	cmd := exec.CommandContext(ctx, command.Args[0], command.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = command.Caller.Dir, command.Environ(), log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = StopGrace
	if err := command.Clock.StartCommand(cmd, 0); err != nil {
		return err.Error()
	}
	started(cmd.Process.Pid)
	_ = cmd.Wait()
	killGroup(cmd.Process.Pid)
	return cmd.ProcessState.String()
}

// killGroup kills what is left of a process group, and waits up to StopGrace for it to be gone.
func killGroup(pgid int) {
	deadline := time.Now().Add(StopGrace)
	for {
		err := syscall.Kill(-pgid, syscall.SIGKILL) // fails once the group is empty
		if err != nil || !time.Now().Before(deadline) {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (p *Process) markStarted() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.Running, p.started = true, time.Now()
}

func (p *Process) setPID(pid int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.PID = pid
}

// markDead records a death, and returns how long to wait before the next start.
func (p *Process) markDead(exit string) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.started) > stableAfter {
		p.streak = 0
	}
	p.streak++
	if p.status.Exits++; p.status.Exits == 1 {
		close(p.died)
	}
	p.status.Running, p.status.PID = false, 0
	p.status.LastExit, p.status.LogTail = exit, p.tail()
	return min(time.Second<<min(p.streak-1, 10), maxBackoff)
}

// Status says whether the program runs. Group.Diagnose also asks whether it works.
func (p *Process) Status() Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.status
	switch {
	case p.stopped:
		status.Problem = Stopped
	case p.streak > 1 && (!status.Running || time.Since(p.started) < stableAfter):
		status.Problem = "crash-looping"
	case !status.Running:
		status.Problem = "dead"
	}
	return status
}
