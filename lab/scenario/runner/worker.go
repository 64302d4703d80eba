package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/objects"
	"crib/lab/scenario"
	"crib/sandbox/layout"
)

// socketFD is where a worker finds its socket to "crib test".
const socketFD = 3

// run is one scenario on its way to a verdict.
type run struct {
	Job
	scenario *scenario.Scenario
	updates  *json.Encoder
	began    time.Time
	steps    []scenario.StepTaken
	isStage  bool // a person is at work in the sandbox, for minutes or for hours

	layout   layout.Layout
	marker   *os.File // see markerFile
	node     *rpc.Client
	kube     *rpc.Client
	objects  *objects.Client // nil without a cluster
	timeline *timeline
	meter    *busyMeter

	step      scenario.Step // the last that has begun
	pod       objects.Ref   // the one that a step has named last
	faults    []addedFault
	upsets    []upset
	manifests []*manifest

	variables   []string    // the environment variables that point a command at the sandbox
	env         []string    // of every command
	hasCommands atomic.Bool // one has been started
}

// Main runs a worker.
func Main() error {
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer cancel()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // from a write to a stderr whose reader has gone

	if err := becomeSubreaper(); err != nil {
		return err
	}
	unix.CloseOnExec(socketFD)
	socket := os.NewFile(socketFD, "crib test")
	r := &run{updates: json.NewEncoder(socket), began: time.Now()}
	err := json.NewDecoder(socket).Decode(&r.Job)
	if err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, socket) // it ends when "crib test" does
		cancel()
	}()
	r.scenario, err = scenario.Parse(r.Path, r.Source)
	if err != nil {
		return err
	}
	if r.APIOnly {
		r.send(r.serveAPI(ctx))
	} else {
		r.send(r.toVerdict(ctx))
	}
	return nil
}

// becomeSubreaper makes this process the parent of any orphan that a command leaves, so that killCommands can find it.
func becomeSubreaper() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	return nil
}

// send ignores errors: a write fails only if "crib test" has gone, which also ends the run.
func (r *run) send(u update) { _ = r.updates.Encode(u) }

// toVerdict does the whole run, from the sandbox's start to its end, and returns the last update.
func (r *run) toVerdict(ctx context.Context) (last update) {
	ruling := r.takeAll(ctx).Ruling()
	outcome, interrupted := scenario.Outcome{Verdict: ruling.Verdict}, ctx.Err() != nil
	switch {
	case interrupted:
		outcome.Verdict, outcome.Problem = scenario.None, &scenario.Problem{Line: r.step.Line, Reason: "interrupted"}
	case ruling.Verdict != scenario.Pass:
		outcome.Problem = r.explain(ctx, ruling)
	}
	if r.Evidence && !interrupted {
		last.Evidence = r.gatherEvidence(ctx)
	}

	jumped := clock.Of(r.layout).Skip()
	keep := r.Keep && !interrupted && r.timeline != nil
	if keep {
		outcome.Kept = r.layout.Name
	} else if outcome.Problem != nil {
		outcome.Problem.Reason = r.withoutAdvice(outcome.Problem.Reason)
	}
	if err := r.finish(context.WithoutCancel(ctx), keep); err != nil {
		outcome.Verdict = scenario.Worse(outcome.Verdict, scenario.None)
		if outcome.Problem == nil {
			outcome.Problem = &scenario.Problem{}
		} else {
			err = errors.Join(errors.New(outcome.Problem.Reason), err)
		}
		outcome.Problem.Reason = err.Error()
	}
	outcome.Steps, outcome.Seconds, outcome.Jumped = r.steps, seconds(time.Since(r.began)-jumped), seconds(jumped)
	last.Outcome = &outcome
	return last
}
