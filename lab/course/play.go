package course

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"crib/internal/usertext"
	"crib/internal/yamlfile"
	"crib/lab/scenario"
	"crib/lab/scenario/report"
	"crib/lab/scenario/runner"
)

// player takes one student through one lesson.
type player struct {
	*Console
	stage       *runner.Stage
	tasks, done int
	// A task begins when the one before it is done. An excerpt explains the last that was done.
	taskBegan, excerptSince time.Time
}

// Play gives a lesson in a sandbox of its own, which is gone when it returns. It calls onDone after each task,
// with how many are done. The job has the Programs and the Config.
func Play(ctx context.Context, lesson *Lesson, job runner.Job, console *Console, onDone func(tasks int)) (err error) {
	job.Path = lesson.Scenario.Path
	p := &player{Console: console, stage: runner.NewStage(job, lesson.Scenario), tasks: len(lesson.Tasks())}
	p.taskBegan, p.excerptSince = time.Now(), time.Now()
	defer func() { err = errors.Join(err, p.stage.Close(context.WithoutCancel(ctx))) }()
	p.note("Starting a sandbox for this lesson. Ctrl-C ends it, and deletes the sandbox.")
	err = p.stage.Start(ctx)
	for _, part := range lesson.Parts {
		if err != nil || ctx.Err() != nil {
			break
		}
		err = p.play(ctx, part)
		if _, isTask := part.(Task); isTask && err == nil {
			onDone(p.done)
		}
	}
	if ctx.Err() != nil {
		return nil // any error is only a result of the interruption
	}
	return err
}

func (p *player) play(ctx context.Context, part Part) error {
	switch part := part.(type) {
	case Text:
		p.markdown(string(part))
	case File:
		p.markdown(part.Name + ", in your folder:\n\n" + indent(part.Content))
		return os.WriteFile(filepath.Join(p.stage.Dir(), part.Name), []byte(part.Content), 0o600)
	case Stage:
		p.note("Setting the stage ...")
		for _, step := range part {
			if problem := p.stage.Take(ctx, step); problem != nil {
				return errorOf(problem)
			}
		}
	case Task:
		return p.await(ctx, part)
	case Excerpt:
		lines, err := part.render(ctx, p.stage.Node(), p.excerptSince)
		if err != nil {
			return yamlfile.AtLine(part.Line, err)
		}
		p.note("From your trace:")
		p.paragraph(plain, indent(lines))
	}
	return nil
}

// await returns once the student has done a task. Meanwhile it gives a hint for each Enter.
func (p *player) await(ctx context.Context, task Task) error {
	if p.done == 0 {
		p.paragraph(bold, "Work in another terminal. To join this lesson there, run:")
		p.paragraph(plain, indent("source "+usertext.ShellQuote(p.stage.EnvFile())))
	}
	p.dropInput()
	p.paragraph(bold, fmt.Sprintf("Your turn: task %d of %d. Enter here gives a hint.", p.done+1, p.tasks))
	result := make(chan error, 1)
	go func() { result <- p.check(ctx, task) }()
	for asked := 0; ; {
		select {
		case err := <-result:
			if err != nil {
				return err
			}
			p.done++
			return nil
		case line := <-p.input:
			if strings.TrimSpace(line) != "" {
				p.note("Commands go in the other terminal. Enter alone gives a hint.")
				continue
			}
			p.paragraph(plain, task.help(asked))
			asked++
		}
	}
}

func (p *player) check(ctx context.Context, task Task) error {
	for _, step := range task.Checks {
		var warned string
		problem := p.stage.Await(ctx, step, func(reason string) {
			if reason != warned {
				p.note(fmt.Sprintf("Line %d of the lesson: %s", step.Line, reason))
			}
			warned = reason
		})
		if problem != nil {
			return errorOf(problem)
		}
		p.paragraph(green, "✓ "+step.Summary())
	}
	p.stage.ForgetTrace()
	p.excerptSince, p.taskBegan = p.taskBegan, p.stage.Now()
	return nil
}

// help returns the next hint, or the solution, for a student who has already asked that many times.
func (t Task) help(asked int) string {
	switch {
	case asked < len(t.Hints):
		return "Hint: " + t.Hints[asked]
	case t.Solution != "":
		return "A solution:\n\n" + indent(t.Solution)
	}
	return "There are no more hints."
}

func errorOf(problem *scenario.Problem) error {
	text := strings.TrimSpace(problem.Reason + "\n" + report.Details(problem))
	return yamlfile.AtLine(problem.Line, errors.New(text))
}
