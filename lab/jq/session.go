package jq

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"crib/internal/cause"
	"crib/internal/guard"
)

// childEnv is a child's whole environment. In a build with the race detector, the detector may run out of memory
// before Go does. GORACE makes it exit with the same code as Go, and without its usual second of sleep.
var childEnv = []string{"GOMAXPROCS=1", "GOTRACEBACK=none", "GORACE=exitcode=2 atexit_sleep_ms=0"}

// running is a semaphore that limits how many filters run at once.
var running = make(chan struct{}, 4)

// Input is what a filter reads, in parts that change one at a time, as the events of a trace or the pods of a list do.
type Input struct {
	Parts []json.RawMessage // a Session keeps them, so they must not change
	Whole string            // the jq expression that makes the input from the array of parts, such as {items: .}
}

// Session runs filters on an input that changes little by little. Decoding takes far longer than most filters do, so it
// keeps its child, and sends that only the parts that are new. The zero value is ready for use.
type Session struct {
	mu    sync.Mutex
	child *child
}

// Run returns each value that a filter gives.
func (s *Session) Run(ctx context.Context, f Filter, input Input) ([]json.RawMessage, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case running <- struct{}{}:
		defer func() { <-running }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	wasUsed := s.child != nil
	values, err := s.try(ctx, f, input)
	// The kernel's limits are for a child's whole life, so only a new child can show that one run is past them.
	if wasUsed && err != nil && ctx.Err() == nil && !errors.Is(err, cause.Invalid) {
		return s.try(ctx, f, input)
	}
	return values, err
}

// Holds reports whether a filter gives some value, and none that is false or null.
func (s *Session) Holds(ctx context.Context, f Filter, input Input) (bool, error) {
	values, err := s.Run(ctx, f, input)
	isFalse := func(value json.RawMessage) bool { return string(value) == "false" || string(value) == "null" }
	return len(values) > 0 && !slices.ContainsFunc(values, isFalse), err
}

// Close ends the child. A later run starts another.
func (s *Session) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.child != nil {
		s.child.kill()
		<-s.child.ended
		s.child = nil
	}
}

func (s *Session) try(ctx context.Context, f Filter, input Input) (values []json.RawMessage, err error) {
	if s.child == nil {
		if s.child, err = startChild(); err != nil {
			return nil, fmt.Errorf("start the filter: %w", err)
		}
	}
	c := s.child
	defer context.AfterFunc(ctx, guard.Func(c.kill))()
	if values, err = c.ask(f, input); err == nil && ctx.Err() == nil {
		return values, nil
	}
	s.child = nil
	<-c.ended // its pipes break only as it exits
	return nil, cmp.Or(ctx.Err(), explainExit(cmp.Or(c.exit, err), c.stderr.String()))
}

// child is the parent's end of a process that runs filters.
type child struct {
	cmd      *exec.Cmd
	requests *bufio.Writer
	replies  *bufio.Reader
	parts    []json.RawMessage // those that it has

	ended  chan struct{} // is closed once the other two are set
	exit   error
	stderr strings.Builder
}

func startChild() (*child, error) {
	c := &child{cmd: exec.Command("/proc/self/exe"), ended: make(chan struct{})}
	c.cmd.Args[0], c.cmd.Env, c.cmd.Stderr = childName, childEnv, &c.stderr
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the caller, which ends ctx
	stdin, err := c.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	c.requests, c.replies = bufio.NewWriterSize(stdin, pipeSize), bufio.NewReader(stdout)
	guard.Go(func() {
		defer close(c.ended)
		c.exit = c.cmd.Wait()
	})
	return c, nil
}

func (c *child) kill() { _ = c.cmd.Process.Kill() } // it may have exited

func (c *child) ask(f Filter, input Input) (values []json.RawMessage, _ error) {
	r, added := splice(c.parts, input.Parts)
	r.Filter, r.Whole, c.parts = f.text, input.Whole, input.Parts
	_ = json.NewEncoder(c.requests).Encode(r) // Flush reports any error of these writes
	for _, part := range added {
		_, _ = c.requests.Write(part)
	}
	if err := c.requests.Flush(); err != nil {
		return nil, err
	}
	for {
		line, err := c.replies.ReadBytes('\n')
		if line = bytes.TrimSpace(line); err != nil || len(line) == 0 {
			return values, err
		}
		values = append(values, line)
	}
}

// splice returns the request that turns old into parts, and the parts that must follow it.
func splice(old, parts []json.RawMessage) (r request, added []json.RawMessage) {
	for r.From < min(len(old), len(parts)) && bytes.Equal(old[r.From], parts[r.From]) {
		r.From++
	}
	r.To, added = len(old), parts[r.From:]
	for r.To > r.From && len(added) > 0 && bytes.Equal(old[r.To-1], added[len(added)-1]) {
		r.To, added = r.To-1, added[:len(added)-1]
	}
	for _, part := range added {
		r.Sizes = append(r.Sizes, len(part))
	}
	return r, added
}
