package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/rpc"
	"crib/lab/invariant"
	"crib/lab/kube/objects"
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
	pods     *podHistory // nil without invariants
	pod      objects.Ref // the one that a step has named last

	variables []string // those that lead to the sandbox
	env       []string // of every command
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
		r.send(r.judge(ctx))
	}
	return nil
}

// becomeSubreaper keeps what a command leaves in the background below this process, where killCommands finds it.
func becomeSubreaper() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("become a subreaper: %w", err)
	}
	return nil
}

// send fails only if "crib test" has gone, which also ends the run.
func (r *run) send(u update) { _ = r.updates.Encode(u) }

// judge does the whole run, from the sandbox's start to its end, and returns the last update.
func (r *run) judge(ctx context.Context) (last update) {
	outcome := scenario.Outcome{Verdict: scenario.Pass}
	line, err := r.takeSteps(ctx)
	if r.pods != nil {
		// A breach explains a step that has gone wrong, too.
		checked := r.checkInvariants(ctx)
		if _, isBreach := errors.AsType[*invariant.Breach](checked); isBreach || err == nil {
			line, err = r.scenario.InvariantsLine, checked
		}
	}
	interrupted := ctx.Err() != nil
	switch {
	case interrupted:
		outcome.Verdict, outcome.Problem = scenario.None, &scenario.Problem{Line: line, Reason: "interrupted"}
	case err != nil:
		outcome.Verdict, outcome.Problem = r.explain(ctx, line, err)
	}
	if r.Evidence && !interrupted {
		last.Evidence = r.gatherEvidence(ctx)
	}

	keep := r.Keep && !interrupted && r.timeline != nil
	if keep {
		outcome.Kept = r.layout.Name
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
	outcome.Steps, outcome.Seconds = r.steps, r.seconds()
	last.Outcome = &outcome
	return last
}

// seconds is the time since the run began, to the millisecond.
func (r *run) seconds() float64 { return float64(time.Since(r.began).Milliseconds()) / 1000 }
