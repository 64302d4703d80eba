package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"crib/lab/scenario"
	"crib/lab/scenario/report"
)

// testPrinter shows the progress of "crib test". Runs may call it concurrently.
type testPrinter struct {
	mu          sync.Mutex
	out         io.Writer
	repeat      int
	interleaved bool // steps of several scenarios are mixed, so each must name its own
}

func newTestPrinter(cmd *cobra.Command, flags *testFlags, tests int) *testPrinter {
	p := &testPrinter{
		out: cmd.OutOrStdout(), repeat: flags.repeat, interleaved: flags.parallel > 1 && tests > 1,
	}
	if flags.format == "json" {
		p.out = cmd.ErrOrStderr()
	}
	return p
}

func (p *testPrinter) print(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprint(p.out, printable(text))
}

// step shows the steps of a scenario's first run. The others take the same.
func (p *testPrinter) step(t *test, number int, step scenario.StepTaken) {
	if number > 1 {
		return
	}
	var text strings.Builder
	if step.Action == scenario.Start {
		fmt.Fprintln(&text, strings.TrimSuffix(t.result.File+": "+strings.Join(strings.Fields(t.result.Title), " "), ": "))
	}
	if p.interleaved {
		fmt.Fprintf(&text, "%-12.12s", filepath.Base(t.result.File))
	}
	fmt.Fprintln(&text, report.Step(step))
	p.print(text.String())
}

// outcome shows how a run has ended, before the test has counted it. It explains each line's failure once.
func (p *testPrinter) outcome(t *test, number int, run scenario.Outcome) {
	text := fmt.Sprintf("%s  %s (%.1fs", report.Word(run.Verdict), report.Place(t.result.File, run.Problem), run.Seconds)
	if run.Jumped > 0 {
		text += fmt.Sprintf(", and %.0fs on the node", run.Seconds+run.Jumped)
	}
	if p.repeat > 1 {
		text += fmt.Sprintf(", run %d of %d", number, p.repeat)
	}
	text += ")"
	if run.Problem != nil {
		text += ": " + run.Problem.Reason
	}
	text += "\n"
	isKnown := slices.ContainsFunc(t.result.Runs, func(earlier scenario.Outcome) bool {
		return earlier.Problem != nil && run.Problem != nil && earlier.Problem.Line == run.Problem.Line
	})
	if run.Problem != nil && !isKnown {
		text += report.Details(run.Problem)
	}
	if run.Kept != "" {
		text += fmt.Sprintf("  The sandbox is still up. Look at it:  eval \"$(crib env --name %s)\"\n"+
			"  Delete it:  crib reset --yes --name %[1]s\n", run.Kept)
	}
	p.print(text)
}

func (p *testPrinter) summary(tests []*test) {
	if len(tests) == 1 && p.repeat == 1 {
		return
	}
	text, counts := "\n", map[scenario.Verdict]int{}
	for _, t := range tests {
		counts[t.result.Verdict]++
		text += fmt.Sprintf("%-10s  %s", report.Word(t.result.Verdict), t.result.File)
		if p.repeat > 1 {
			text += ": " + report.Rate(t.result)
		}
		text += "\n"
	}
	if len(tests) > 1 {
		text += fmt.Sprintf("%d passed, %d failed, %d without a verdict\n",
			counts[scenario.Pass], counts[scenario.Fail], counts[scenario.None])
	}
	p.print(text)
}
