//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
)

// output collects what another goroutine or process writes.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

func (o *output) await(t testing.TB, text string) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !strings.Contains(o.String(), text); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited for %q, and got:\n%s", text, o)
		}
	}
}

// process is a program that a test started. It is killed when the test ends.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr output
	terminal       *os.File
	done           chan struct{}
}

func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{Cmd: cmd, t: t, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	cmd.Stderr = &p.stderr
	check(t, cmd.Start())
	p.watch(func() {})
	return p
}

// startOnTerminal gives the program a real terminal of 100 columns and 30 rows.
func startOnTerminal(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{Cmd: cmd, t: t, done: make(chan struct{})}
	p.terminal = must(pty.StartWithSize(cmd, &pty.Winsize{Cols: 100, Rows: 30}))(t)
	t.Cleanup(func() { p.terminal.Close() })
	p.watch(func() { _, _ = io.Copy(&p.stdout, p.terminal) })
	return p
}

func (p *process) watch(drain func()) {
	go func() {
		drain()
		if err := p.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
			p.stderr.Write([]byte(err.Error())) //nolint:errcheck // a buffer
		}
		close(p.done)
	}()
	p.t.Cleanup(func() { _ = p.Process.Kill() })
}

func (p *process) typeIn(keys string) {
	p.t.Helper()
	must(p.terminal.WriteString(keys))(p.t)
}

// code waits for the exit.
func (p *process) code() int {
	p.t.Helper()
	return p.codeWithin(testTimeout)
}

func (p *process) codeWithin(limit time.Duration) int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(limit):
		p.t.Fatalf("%q has not ended:\n%s%s", p.Args, &p.stdout, &p.stderr)
	}
	return p.ProcessState.ExitCode()
}

// ok waits for exit code 0, and returns stdout without its last newline.
func (p *process) ok() string {
	p.t.Helper()
	if code := p.code(); code != 0 {
		p.t.Fatalf("%q exited with %d:\n%s%s", p.Args, code, &p.stdout, &p.stderr)
	}
	return strings.TrimSuffix(p.stdout.String(), "\n")
}

// fails waits for that exit code, with a message that has all the parts.
func (p *process) fails(code int, parts ...string) {
	p.t.Helper()
	equal(p.t, "exit code of "+strings.Join(p.Args, " "), p.code(), code)
	contains(p.t, p.stderr.String(), parts...)
}
