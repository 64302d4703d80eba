package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"crib/internal/rpc"
	"crib/internal/usertext"
	"crib/lab/clock"
	"crib/lab/scenario"
	"crib/lab/scenario/judge"
)

const (
	// stageSettleTime replaces settleTime on a Stage. It is longer, to save CPU in a wait that may last for hours.
	stageSettleTime = 300 * time.Millisecond
	// stageRound is how long Await tries before it warns that it cannot judge a condition.
	stageRound = 10 * time.Second
)

var errStopped = errors.New("the sandbox has stopped")

// Stage is a scenario's sandbox in which a person works between the steps. Its trace conditions see no polls.
// A process can have only one, since Close kills all of its children.
type Stage struct{ run *run }

// NewStage returns a Stage that is not started yet. It uses only the job's Path, Programs and Config.
func NewStage(job Job, s *scenario.Scenario) *Stage {
	return &Stage{&run{Job: job, scenario: s, isStage: true}}
}

// Start returns once pods can run. Call Close even if it fails.
func (s *Stage) Start(ctx context.Context) error {
	if err := becomeSubreaper(); err != nil {
		return err
	}
	if err := s.run.start(ctx); err != nil {
		return err
	}
	script := fmt.Appendf(nil, "cd %s\nexport PATH=%s:\"$PATH\"\n",
		usertext.ShellQuote(s.Dir()), usertext.ShellQuote(s.run.scratch("bin")))
	for _, variable := range s.run.variables {
		name, value, _ := strings.Cut(variable, "=")
		script = fmt.Appendf(script, "export %s=%s\n", name, usertext.ShellQuote(value))
	}
	return os.WriteFile(s.EnvFile(), script, 0o600)
}

// Close deletes the sandbox.
func (s *Stage) Close(ctx context.Context) error { return s.run.finish(ctx, false) }

// Dir is where commands start.
func (s *Stage) Dir() string { return s.run.scratch("work") }

// EnvFile is a script that gives a shell the folder and the variables that the steps' commands have.
func (s *Stage) EnvFile() string { return s.run.scratch("env") }

// Node is the client of the sandbox's node.
func (s *Stage) Node() *rpc.Client { return s.run.node }

// Now returns the node's time.
func (s *Stage) Now() time.Time { return clock.Of(s.run.layout).Now() }

// ForgetTrace hides the events so far from later conditions.
func (s *Stage) ForgetTrace() { s.run.timeline.forget() }

// Take takes a step as a scenario would. It returns nil if that went well.
func (s *Stage) Take(ctx context.Context, step scenario.Step) *scenario.Problem {
	return s.problem(ctx, s.run.take(ctx, step))
}

// Await waits for a step's condition, however long that takes. It calls warn while it cannot tell whether that holds.
func (s *Stage) Await(ctx context.Context, step scenario.Step, warn func(reason string)) *scenario.Problem {
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-s.run.timeline.ended:
			cancel(errStopped)
		case <-running.Done():
		}
	}()
	step.Condition.Within = stageRound
	if step.Condition.Fault != "" {
		step.Condition.Within = 0 // to fault.Wait, that is no limit
	}
	for {
		ruling := s.run.take(running, step)
		switch look := ruling.Look; {
		case running.Err() != nil:
			ruling = rulingOn(context.Cause(running))
			ruling.Line = step.Line
			return s.problem(ctx, ruling)
		case ruling.Verdict == scenario.Pass, look.Answer == 0, look.Answer == judge.Broken:
			return s.problem(ctx, ruling)
		case look.Answer != judge.DoesNotHold:
			warn(ruling.Reason)
		}
	}
}

func (s *Stage) problem(ctx context.Context, ruling judge.Ruling) *scenario.Problem {
	if ruling.Verdict == scenario.Pass {
		return nil
	}
	return s.run.explain(ctx, ruling)
}
