package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"crib/internal/usertext"
	"crib/lab/event"
	"crib/lab/explore"
	"crib/lab/invariant"
	"crib/lab/runtimes"
	"crib/lab/scenario/report"
	"crib/lab/scenario/runner"
	"crib/lab/spec"
)

func (a *app) explore() *cobra.Command {
	var flags testFlags
	var confirm string
	options := explore.Options{Shard: explore.Shard{Count: 1}}
	run := a.action(func(cmd *cobra.Command, args []string) error {
		a.stopWatchdog() // each trial has a sandbox of its own, and needs only the images of this one
		if err := checkSearch(&options, args); err != nil {
			return err
		}
		return a.runSearch(cmd, &flags, options, args[0], confirm)
	})
	cmd := &cobra.Command{
		Use:   "explore [flags] FILE",
		Short: "Find the upsets that break a scenario, and write each as a scenario of its own",
		Long: "Run a scenario that passes, and then again with each upset at each of the kubelet's calls.\n" +
			"Each way in which it then fails is shrunk, and written to a folder as a scenario and its reports.\n" +
			"Run the same command again to go on after an interruption.\n" +
			"A scenario is a script, and its commands run as you: read one before you run it.\n\n" +
			"The exit code is 0 if no trial failed and most passed, 1 if there is a finding, and 125 if there is no verdict.",
		Example: "  crib explore examples/explore/init-containers.yaml\n" +
			"  crib explore --for 1h --seed 7 --shard 0/4 --out findings workload.yaml",
		RunE: func(cmd *cobra.Command, args []string) error { return withoutVerdict(run(cmd, args)) },
	}
	cmd.SetFlagErrorFunc(flagErrorWithoutVerdict)
	flags.addSource(cmd)
	set := cmd.Flags()
	set.StringVar(&options.Out, "out", "", "keep the trials and the findings in this `DIR` (default findings/NAME)")
	set.DurationVar(&options.For, "for", 0, "go on to pairs of upsets, and start no trial after this `DURATION`")
	set.Uint64Var(&options.Seed, "seed", 1, "the `NUMBER` that decides the order of the pairs")
	set.StringSliceVar(&options.Kinds, "upsets", explore.DefaultKinds,
		"try these `KINDS`: error, lost-reply, slow, any event, or the groups crashes, changes, edit, races and all")
	set.StringVar(&options.Report, "report", "", "write the findings to this `FILE.md`, as Kubernetes' bug reports")
	set.StringSliceVar(&options.Invariants, "invariants", invariant.Names(), "check only those with these `NAMES`")
	set.StringVar(&options.Plugin, "plugin", "", "upset only the calls of the plugin or driver with this `NAME`")
	set.StringVar(&confirm, "confirm", "", "repeat each finding on this `RUNTIME`: containerd, or the path of one")
	set.Var(&options.Shard, "shard", "do only this part of the trials, counting from 0")
	set.IntVar(&options.Parallel, "parallel", 0, "run `N` trials at once (default 6 for each CPU, or 14 with no cluster)")
	return cmd
}

func checkSearch(options *explore.Options, args []string) (err error) {
	switch {
	case len(args) != 1:
		return errors.New(`name one scenario that passes; "crib test --init" prints one to start from`)
	case options.For < 0:
		return errors.New("--for: want a time such as 10m")
	case options.Parallel < 0 || options.Parallel > maxParallel:
		return fmt.Errorf("--parallel: want a number from 1 to %d", maxParallel)
	case options.Report != "" && !isMarkdown(options.Report):
		return errors.New("--report: want a FILE.md; each finding's page is in the folder of --out")
	}
	if options.Kinds, err = explore.ParseKinds(options.Kinds); err != nil {
		return fmt.Errorf("--upsets: %w", err)
	}
	for _, name := range options.Invariants {
		if err := usertext.CheckName("invariant", name, invariant.Names()); err != nil {
			return fmt.Errorf("--invariants: %w", err)
		}
	}
	if options.Report != "" {
		return checkOutput("--report", options.Report)
	}
	return nil
}

// trialsAtOnce is as many as keep the CPUs busy, since a trial mostly waits.
func trialsAtOnce(cluster bool) int {
	if cluster {
		return min(6*runtime.NumCPU(), 24)
	}
	return min(14*runtime.NumCPU(), 64)
}

func (a *app) runSearch(cmd *cobra.Command, flags *testFlags, options explore.Options, path, confirm string) error {
	config, err := a.config(flags.options)
	if err != nil {
		return err
	}
	s := &suite{flags: flags, config: config, tests: []*test{loadTest(path, false)}}
	if err := s.prepare(cmd); err != nil {
		s.refuse(cmd, err)
		return exitError{code: exitNoVerdict}
	}
	printer := &searchPrinter{out: cmd.OutOrStdout()}
	options.Scenario, options.Versions, options.Observer = s.tests[0].scenario, s.results().Versions, printer
	job := runner.Job{
		Path: path, Programs: s.programs, Config: config, Time: flags.options.Time, Evidence: true, Crowded: true,
	}
	options.Run = explore.RunWith(job)
	if confirm != "" {
		if options.Confirm, err = confirmer(job, confirm); err != nil {
			return fmt.Errorf("--confirm: %w", err)
		}
	}
	// An API server that is kept is in another sandbox, and so not on a trial's clock.
	mayJump := job.Jumps(options.Scenario) || slices.Contains(options.Kinds, string(event.FastForward))
	if options.Scenario.Cluster && !mayJump {
		options.Pool = &runner.Pool{Job: job}
	}
	if options.Out == "" {
		options.Out = filepath.Join("findings", strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	}
	if options.Parallel == 0 {
		options.Parallel = trialsAtOnce(options.Scenario.Cluster)
	}
	if err := s.fit(cmd, &options.Parallel); err != nil {
		return err
	}

	// Until here, a signal just ends the program. Now it must wait for the sandboxes to be deleted.
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	runner.Sweep(context.WithoutCancel(ctx))
	printer.printf("%s: a run with no upset, with kubelet %s\n", path, options.Versions.Kubelet)
	result, err := explore.Search(ctx, options)
	notPassing, isNotPassing := errors.AsType[*explore.NotPassingError](err)
	switch {
	case ctx.Err() != nil:
		printer.summary(result)
		printer.printf("Interrupted. The same command goes on from here.\n")
		return exitError{code: exitInterrupted}
	case isNotPassing:
		printer.printf("%s", report.Details(notPassing.Outcome.Problem))
		return fmt.Errorf("%s: %w", path, err)
	case err != nil:
		return err
	}
	printer.summary(result)
	return exitFor(result.Verdict())
}

func confirmer(job runner.Job, name string) (*explore.Confirmer, error) {
	searched := runtimes.Of(job.Config.Options).String()
	name, err := spec.ParseRuntime(name)
	if err != nil {
		return nil, err
	}
	if err := runtimes.Choose(name, &job.Config.Options); err != nil {
		return nil, err
	}
	other := runtimes.Of(job.Config.Options).String()
	if other == searched {
		return nil, errors.New("the search itself uses that runtime; name another, such as containerd")
	}
	return &explore.Confirmer{Runtime: cmp.Or(other, "crib's own runtime"), Run: explore.RunWith(job)}, nil
}
