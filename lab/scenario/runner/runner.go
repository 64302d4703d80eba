// Package runner takes a scenario's steps in a sandbox of its own, and tells package judge what it sees.
//
//	crib test --Job--> worker --starts--> the sandbox, with a cluster or a kubelet
//	          <-Update-   +---starts--> the commands of the steps
//
// Each run has a worker process. It learns from its socket when "crib test" has gone, even by
// SIGKILL, and then still deletes the sandbox.
//
// A search runs many scenarios through a Pool, whose own workers each keep an API server up.
//
// A lesson has no worker. It takes its steps on a Stage, in the process that talks to the student.
//
// Read runner.go first, then worker.go, steps.go and condition.go.
package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"crib/internal/fdpass"
	"crib/lab/programs"
	"crib/lab/scenario"
	"crib/lab/spec"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// RoleName is the argv[0] of a worker.
const RoleName = "crib-test"

// Job is one run of a scenario.
type Job struct {
	Path, Source string
	Control      bool
	Time         spec.Time // if set, in place of the file's
	Keep         bool      // leave the sandbox up
	Evidence     bool      // return what a report needs
	Crowded      bool      // many runs share the CPUs
	Added        []string  // what Run has added to the worker's environment

	// Programs has the components that the scenario needs, and the clients that it mentions.
	Programs map[string]programs.Program
	// Config has the options that are the same for every scenario. Its Layout is the user's own
	// sandbox, whose images the run shares.
	Config api.Config

	// A Pool sets these. They mean the same as in cluster.Plan.
	APIOnly bool
	APIFrom *layout.Layout
}

// update is a message from the worker. The last has the Outcome.
type update struct {
	Step     *scenario.StepTaken
	Serving  *layout.Layout // the sandbox of an APIOnly job, once that is up
	Outcome  *scenario.Outcome
	Evidence scenario.Evidence
}

// Run does a job, and calls began for each step. If ctx ends, it returns once the sandbox is deleted.
func Run(ctx context.Context, job Job, began func(scenario.StepTaken)) (scenario.Outcome, scenario.Evidence) {
	return runWorker(ctx, job, func(u update) {
		if u.Step != nil {
			began(*u.Step)
		}
	})
}

func runWorker(ctx context.Context, job Job, observe func(update)) (scenario.Outcome, scenario.Evidence) {
	last, err := talkToWorker(ctx, job, observe)
	if err != nil {
		Sweep(context.WithoutCancel(ctx)) // a worker that was killed has left its sandbox
		return noVerdict(err), last.Evidence
	}
	return *last.Outcome, last.Evidence
}

func noVerdict(err error) scenario.Outcome {
	return scenario.Outcome{Verdict: scenario.None, Problem: &scenario.Problem{Reason: err.Error()}}
}

func talkToWorker(ctx context.Context, job Job, observe func(update)) (last update, _ error) {
	socket, theirs, err := fdpass.Pair()
	if err != nil {
		return last, err
	}
	defer socket.Close()
	job.Added = job.workerSettings()
	worker, err := startWorker(theirs, append(os.Environ(), job.Added...))
	theirs.Close()
	if err != nil {
		return last, fmt.Errorf("start %s: %w", RoleName, err)
	}
	sendErr := json.NewEncoder(socket).Encode(job)
	stop := context.AfterFunc(ctx, func() { _ = worker.Process.Signal(syscall.SIGTERM) }) // it may have exited
	defer stop()
	for updates := json.NewDecoder(socket); sendErr == nil && last.Outcome == nil; {
		last = update{}
		if updates.Decode(&last) != nil {
			break // the exit status says why
		}
		observe(last)
	}
	err = worker.Wait()
	if last.Outcome == nil {
		return last, fmt.Errorf("%s has ended early: %w", RoleName, errors.Join(err, sendErr))
	}
	return last, nil
}

func startWorker(socket *os.File, env []string) (*exec.Cmd, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	worker := &exec.Cmd{
		Path: binary, Args: []string{RoleName}, Env: env, Stderr: os.Stderr, ExtraFiles: []*os.File{socket},
		// In a session of its own, it outlives a signal to the whole process group.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	return worker, worker.Start()
}
