package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"crib/lab/scenario"
	"crib/lab/scenario/runner"
	"crib/lab/spec"
)

// The exit codes of "crib test" are those that "git bisect run" reads as skip and as stop.
const (
	exitNoVerdict   = 125
	exitInterrupted = 130
)

const maxRepeat, maxParallel = 100_000, 256

// testFlags are the flags of "crib test".
type testFlags struct {
	options          spec.Spec
	kubelet          string
	repeat, parallel int
	keep, control    bool
	format           outputFormat
	junit, report    string
	trace            string
	starter, schema  bool
}

func (a *app) test() *cobra.Command {
	var flags testFlags
	run := a.action(func(cmd *cobra.Command, args []string) error {
		a.stopWatchdog() // a scenario has a sandbox of its own, and needs only the images of this one
		if err := flags.check(args); err != nil {
			return err
		}
		switch {
		case flags.starter:
			_, err := io.WriteString(cmd.OutOrStdout(), scenario.Starter)
			return err
		case flags.schema:
			return printJSON(cmd.OutOrStdout(), scenario.Schema())
		}
		return a.runTests(cmd, &flags, args)
	})
	cmd := &cobra.Command{
		Use:   "test [flags] FILE|DIR...",
		Short: "Run scenarios, each in a sandbox of its own, and give their verdict",
		Long: "Run each scenario in a sandbox of its own, which is then deleted. " +
			"A DIR stands for every .yaml file under it.\n" +
			"A scenario is a script, and its commands run as you: read one before you run it.\n\n" +
			"The exit code is 0 if every expect and invariant held, 1 if one did not, and 125 if there is no verdict,\n" +
			`which is how "git bisect run" reads them.`,
		Example: "  crib test --init >bug.yaml\n  crib test bug.yaml --report bug.html\n" +
			"  crib test --kubelet _output/bin/kubelet --repeat 20 --parallel 4 bug.yaml",
		RunE: func(cmd *cobra.Command, args []string) error { return withoutVerdict(run(cmd, args)) },
	}
	cmd.SetFlagErrorFunc(flagErrorWithoutVerdict)
	flags.addSource(cmd)
	flags.format.addFlag(cmd)
	set := cmd.Flags()
	set.IntVar(&flags.repeat, "repeat", 1, "run each scenario `N` times, and give the rate at which it fails")
	set.IntVar(&flags.parallel, "parallel", 1, "have up to `N` runs going at once")
	set.BoolVar(&flags.keep, "keep", false, "leave each sandbox up, to look at")
	set.BoolVar(&flags.control, "control", false, `leave out the steps that have "trigger: true"; this should pass`)
	set.StringVar(&flags.junit, "junit", "", "write the results to this `FILE`, as JUnit XML")
	set.StringVar(&flags.report, "report", "",
		"write a page to attach to a bug report to this `FILE`, or for FILE.md the report's own text")
	set.StringVar(&flags.trace, "trace", "", "save the trace of one scenario to this `FILE`, for \"crib trace diff\"")
	set.BoolVar(&flags.starter, "init", false, "print a scenario to start from")
	set.BoolVar(&flags.schema, "schema", false, "print the JSON Schema of a scenario, for an editor")
	return cmd
}

// addSource adds the flags that say what is tested.
func (f *testFlags) addSource(cmd *cobra.Command) {
	addOptions(cmd, &f.options, spec.Network|spec.Runtime|spec.Programs|spec.Speed)
	cmd.Flags().StringVar(&f.kubelet, "kubelet", "", "test the kubelet at this `PATH`")
}

func flagErrorWithoutVerdict(cmd *cobra.Command, err error) error {
	return withoutVerdict(fmt.Errorf("%w\nSee \"%s --help\"", err, cmd.CommandPath()))
}

// withoutVerdict keeps "git bisect run" from taking a failure of crib's, or of the user's, for a bad commit.
func withoutVerdict(err error) error {
	exit, hasCode := errors.AsType[exitError](err)
	switch {
	case err == nil, hasCode && exit.err == nil:
		return err
	case hasCode:
		err = exit.err
	}
	return exitError{exitNoVerdict, err}
}

func (f *testFlags) check(args []string) error {
	prints := f.starter || f.schema
	switch {
	case f.starter && f.schema, prints && len(args) > 0:
		return errors.New(`--init and --schema each print one file, as in "crib test --init >bug.yaml"`)
	case !prints && len(args) == 0:
		return errors.New(`name a scenario, or a folder of them; "crib test --init" prints one to start from`)
	case f.repeat < 1 || f.repeat > maxRepeat:
		return fmt.Errorf("--repeat: want a number from 1 to %d", maxRepeat)
	case f.parallel < 1 || f.parallel > maxParallel:
		return fmt.Errorf("--parallel: want a number from 1 to %d", maxParallel)
	}
	return nil
}

// runTests checks everything, then runs the scenarios, and returns the verdict as an exit code.
func (a *app) runTests(cmd *cobra.Command, flags *testFlags, args []string) error {
	config, err := a.config(flags.options)
	if err != nil {
		return err
	}
	s := &suite{flags: flags, config: config, tests: loadTests(args, flags.control)}
	s.printer = newTestPrinter(cmd, flags, len(s.tests))
	if err := s.checkOutputs(); err != nil {
		return err
	}
	if err = s.prepare(cmd); err == nil {
		flags.parallel = min(flags.parallel, len(s.tests)*flags.repeat)
		err = s.fit(cmd, &flags.parallel)
	}

	// Until here, a signal just ends the program. Now it must wait for the sandboxes to be deleted.
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err != nil {
		s.refuse(cmd, err)
	} else {
		runner.Sweep(context.WithoutCancel(ctx))
		s.run(ctx)
		s.printer.summary(s.tests)
	}

	results := s.results()
	if err := s.writeOutputs(cmd.OutOrStdout(), results); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return exitError{code: exitInterrupted}
	}
	return exitFor(results.Verdict)
}

func exitFor(verdict scenario.Verdict) error {
	switch verdict {
	case scenario.Fail:
		return exitError{code: exitFailure}
	case scenario.None:
		return exitError{code: exitNoVerdict}
	}
	return nil
}
