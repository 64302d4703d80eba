package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"crib/internal/yamlfile"
	"crib/lab/cluster"
	"crib/lab/programs"
	"crib/lab/runtimes"
	"crib/lab/scenario"
	"crib/lab/scenario/report"
	"crib/lab/scenario/runner"
	"crib/sandbox/api"
	"crib/sandbox/doctor"
)

// suite is all that one "crib test" runs.
type suite struct {
	flags    *testFlags
	config   api.Config
	tests    []*test
	programs map[string]programs.Program
	printer  *testPrinter
}

func (s *suite) hasMistakes() bool {
	return slices.ContainsFunc(s.tests, func(t *test) bool { return t.mistake != nil })
}

func (s *suite) mentions(word string) bool {
	return slices.ContainsFunc(s.tests, func(t *test) bool { return t.scenario.Mentions(word) })
}

// errMistakes keeps the other files from running, so that a mistake is not buried under their output.
var errMistakes = errors.New("not run, since another file has a mistake")

// prepare finds the programs, and finishes the check of the files. After an error, nothing can run.
func (s *suite) prepare(cmd *cobra.Command) error {
	if s.hasMistakes() {
		return errMistakes
	}
	if err := s.findPrograms(cmd); err != nil {
		return err
	}
	s.checkPatches(cmd.Context())
	if s.hasMistakes() {
		return errMistakes
	}
	return nil
}

// fit lowers the number of runs at once to what the host has room for.
func (s *suite) fit(cmd *cobra.Command, parallel *int) error {
	cost := runner.KubeletCost
	if slices.ContainsFunc(s.tests, func(t *test) bool { return t.scenario.Cluster }) {
		cost = runner.ClusterCost
	}
	added := 0
	for _, t := range s.tests {
		added = max(added, len(t.scenario.AddedNodes()))
	}
	cost = cost.WithNodes(added)
	if runtimes.Of(s.config.Options).Exists() {
		cost = cost.OnContainerd()
	}
	runs, whyFewer, err := cost.Fit(*parallel, doctor.Observe().Room())
	if whyFewer != "" {
		warn(cmd, fmt.Sprintf("runs go %d at a time, and not %d: %s", runs, *parallel, whyFewer))
	}
	*parallel = runs
	return err
}

// checkPatches has the kubelet read each scenario's settings.
func (s *suite) checkPatches(ctx context.Context) {
	var checks errgroup.Group
	checks.SetLimit(runtime.NumCPU())
	for _, t := range s.tests {
		checks.Go(func() error {
			t.mistake = cluster.CheckSettings(ctx, &t.scenario.Spec, s.programs[programs.Kubelet])
			return nil
		})
	}
	_ = checks.Wait() // none returns an error
}

func (s *suite) findPrograms(cmd *cobra.Command) (err error) {
	var names []string
	for _, t := range s.tests {
		names = append(names, runner.Needs(t.scenario)...)
	}
	if s.mentions(programs.Kubectl) {
		names = append(names, programs.Kubectl)
	}
	slices.Sort(names)
	names = slices.Compact(names)

	var own programs.Program
	if s.flags.kubelet != "" {
		own, err = programs.Inspect(cmd.Context(), s.flags.kubelet)
		if err != nil {
			return fmt.Errorf("--kubelet: %w", err)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == programs.Kubelet })
	}
	s.programs, err = findPrograms(cmd, &s.flags.options, names...)
	if err != nil {
		return err
	}
	if own.Path != "" {
		s.programs[programs.Kubelet] = own
	}
	if s.mentions(programs.Crictl) {
		path, err := findCrictl(cmd, &s.flags.options, s.programs[programs.Kubelet].Version)
		if err != nil {
			return err
		}
		s.programs[programs.Crictl] = programs.Program{Path: path}
	}
	return nil
}

// refuse shows why nothing runs, and makes that the result of each test.
func (s *suite) refuse(cmd *cobra.Command, why error) {
	if !errors.Is(why, errMistakes) {
		warn(cmd, why.Error())
	}
	for _, t := range s.tests {
		problem := &scenario.Problem{Reason: why.Error()}
		if t.mistake != nil {
			problem.Reason = t.mistake.Error()
			if mistake, ok := errors.AsType[*yamlfile.LineError](t.mistake); ok {
				problem.Line, problem.Reason = mistake.Line, mistake.Err.Error()
			}
			warn(cmd, report.Place(t.result.File, problem)+": "+problem.Reason)
		}
		t.result.Add(scenario.Outcome{Verdict: scenario.None, Problem: problem})
	}
}

// run does every run of every test, unless ctx ends first.
func (s *suite) run(ctx context.Context) {
	var results sync.Mutex
	var runs errgroup.Group
	runs.SetLimit(s.flags.parallel)
	for _, t := range s.tests {
		job := runner.Job{
			Path: t.scenario.Path, Source: t.scenario.Source, Programs: s.programs, Config: s.config,
			Time: s.flags.options.Time, Control: s.flags.control, Keep: s.flags.keep,
			Evidence: s.flags.report != "" || s.flags.trace != "", Crowded: s.flags.parallel > 1,
		}
		for number := 1; number <= s.flags.repeat && ctx.Err() == nil; number++ {
			runs.Go(func() error {
				if ctx.Err() != nil {
					return nil
				}
				outcome, evidence := runner.Run(ctx, job, func(step scenario.StepTaken) { s.printer.step(t, number, step) })
				results.Lock()
				defer results.Unlock()
				s.printer.outcome(t, number, outcome)
				t.add(outcome, evidence)
				return nil
			})
		}
	}
	_ = runs.Wait() // none returns an error
	for _, t := range s.tests {
		if len(t.result.Runs) == 0 {
			t.result.Add(scenario.Outcome{Verdict: scenario.None, Problem: &scenario.Problem{Reason: "interrupted"}})
		}
	}
}

func (t *test) add(outcome scenario.Outcome, evidence scenario.Evidence) {
	before := t.result.Verdict
	t.result.Add(outcome)
	if t.result.Verdict != before {
		t.evidence = evidence
	}
}

func (s *suite) results() scenario.Results {
	var host unix.Utsname
	_ = unix.Uname(&host) // it fails only for a bad pointer
	results := scenario.Results{Versions: scenario.Versions{
		Crib: s.config.Version, Kernel: unix.ByteSliceToString(host.Release[:]),
		Runtime: runtimes.Of(s.config.Options).String(),
		Kubelet: runner.Release(s.programs[programs.Kubelet]), APIServer: runner.Release(s.programs[programs.APIServer]),
	}}
	for _, t := range s.tests {
		results.Scenarios = append(results.Scenarios, t.result)
		results.Verdict = scenario.Worse(results.Verdict, t.result.Verdict)
	}
	return results
}

func (s *suite) checkOutputs() error {
	if s.flags.trace != "" && len(s.tests) != 1 {
		return errors.New("--trace takes a single scenario")
	}
	if isMarkdown(s.flags.report) && len(s.tests) != 1 {
		return errors.New("--report FILE.md takes a single scenario")
	}
	flagOf := map[string]string{}
	for _, output := range [][2]string{
		{"--junit", s.flags.junit}, {"--report", s.flags.report}, {"--trace", s.flags.trace},
	} {
		flag, path := output[0], output[1]
		if path == "" {
			continue
		}
		if other := flagOf[filepath.Clean(path)]; other != "" {
			return fmt.Errorf("%s and %s name the same file", other, flag)
		}
		flagOf[filepath.Clean(path)] = flag
		if err := checkOutput(flag, path); err != nil {
			return err
		}
	}
	return nil
}

func (s *suite) writeOutputs(stdout io.Writer, results scenario.Results) error {
	if s.flags.format == "json" {
		if err := printJSON(stdout, results); err != nil {
			return err
		}
	}
	err := writeOutput(s.flags.junit, func(w io.Writer) error { return report.JUnit(w, results) })
	if err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	err = writeOutput(s.flags.trace, func(w io.Writer) error { return jsonSink{w}.Print(s.tests[0].evidence.Trace) })
	if err != nil {
		return fmt.Errorf("--trace: %w", err)
	}
	var sections []report.Section
	for _, t := range s.tests {
		sections = append(sections, report.Section{Scenario: t.scenario, Result: t.result, Evidence: t.evidence})
	}
	err = writeOutput(s.flags.report, func(w io.Writer) error {
		if !isMarkdown(s.flags.report) {
			return report.HTML(w, results, sections)
		}
		_, err := io.WriteString(w, report.Issue{Versions: results.Versions, Section: sections[0]}.Markdown())
		return err
	})
	if err != nil {
		return fmt.Errorf("--report: %w", err)
	}
	return nil
}

func isMarkdown(path string) bool { return strings.EqualFold(filepath.Ext(path), ".md") }

// writeOutput does nothing for an empty path.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var whole bytes.Buffer
	if err := write(&whole); err != nil {
		return err
	}
	return os.WriteFile(path, whole.Bytes(), 0o666) // the user's umask decides, as for a shell's ">"
}
