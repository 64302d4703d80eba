// Package report writes down the results of scenarios: as text for a terminal, as JUnit XML
// for CI, as Markdown to paste into a bug report, and as one web page to attach to that.
//
// Read text.go first. The other formats reuse its wording.
package report

import (
	"fmt"
	"strings"

	"crib/lab/scenario"
)

// Word is how a verdict is shown.
func Word(verdict scenario.Verdict) string {
	if verdict == scenario.None {
		return "NO VERDICT"
	}
	return strings.ToUpper(string(verdict))
}

// Place returns the file, with the problem's line if there is one.
func Place(file string, problem *scenario.Problem) string {
	if problem == nil || problem.Line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, problem.Line)
}

// Step formats a step as one line, without a newline.
func Step(step scenario.StepTaken) string {
	return fmt.Sprintf("%6.1fs  %-6s  %s", step.At, step.Action, step.Summary)
}

// Rate says how often a scenario failed, among its runs that had a verdict.
func Rate(r scenario.Result) string {
	judged := r.Passed + r.Failed
	if judged == 0 {
		return fmt.Sprintf("none of %d runs had a verdict", r.NoVerdict)
	}
	rate := fmt.Sprintf("failed %d of %d runs (%.3g%%)", r.Failed, judged, 100*float64(r.Failed)/float64(judged))
	if r.NoVerdict > 0 {
		rate += fmt.Sprintf(", and %d more had no verdict", r.NoVerdict)
	}
	return rate
}

// Details returns all that a problem has besides its reason, as indented lines.
func Details(p *scenario.Problem) string {
	var text strings.Builder
	section := func(label string, lines ...string) {
		for line := range strings.Lines(strings.Join(lines, "\n")) {
			fmt.Fprintf(&text, "  %-9s  %s\n", label, strings.TrimRight(line, "\r\n"))
			label = ""
		}
	}
	var seen []string
	for _, operand := range p.LastSeen {
		seen = append(seen, operand.Filter+"  is  "+operand.Value)
	}
	section("expected", p.Expected)
	section("last seen", seen...)
	section("driver", p.Driver)
	section("broken by", p.Breach...)
	section("output", p.Output)
	if len(p.Events)+len(p.Calls) > 0 {
		section("pod", p.Pod)
	}
	section("events", p.Events...)
	section("calls", p.Calls...)
	return text.String()
}

func steps(run scenario.Outcome) string {
	var text strings.Builder
	for _, step := range run.Steps {
		fmt.Fprintln(&text, Step(step))
	}
	return text.String()
}
