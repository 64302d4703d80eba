package explore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crib/lab/scenario"
	"crib/lab/scenario/report"
)

func (p proof) section(ran *scenario.Scenario, note string) report.Section {
	result := scenario.Result{File: filepath.Base(ran.Path), Title: ran.Title}
	result.Add(p.outcome)
	return report.Section{Scenario: ran, Result: result, Evidence: p.evidence, Note: note}
}

// writeReports writes the page, and the text for an issue. The first section is the finding, and any other is
// the same on another runtime.
func (s *search) writeReports(f Finding, here proof, sections ...report.Section) error {
	results := scenario.Results{Verdict: scenario.Fail, Versions: s.Versions}
	var page bytes.Buffer
	if err := report.HTML(&page, results, sections); err != nil {
		return err
	}
	issue := report.Issue{Versions: s.Versions, Section: sections[0], Elsewhere: f.Elsewhere}
	issue.Rate = fmt.Sprintf("A search found this in %d of its trials. The scenario then %s.",
		len(f.Trials), here.rate())
	if f.IsOnlyFast {
		issue.Rate += " That was in crib's fast time, and it was not repeated in real time."
	}
	return errors.Join(
		os.WriteFile(beside(f.File, ".html"), page.Bytes(), 0o666),
		os.WriteFile(beside(f.File, ".md"), []byte(issue.Markdown()), 0o666))
}

func beside(file, extension string) string { return strings.TrimSuffix(file, ".yaml") + extension }

// joinReports writes the file of Options.Report.
func (s *search) joinReports(ctx context.Context, findings []Finding) error {
	if s.Report == "" || ctx.Err() != nil {
		return nil //nolint:nilerr // after an interruption, some findings have no report yet
	}
	var texts [][]byte
	for _, f := range findings {
		if f.File == "" {
			continue
		}
		if _, err := os.Stat(beside(f.File, ".md")); errors.Is(err, fs.ErrNotExist) {
			if err := s.reportAgain(ctx, f); err != nil || ctx.Err() != nil {
				return err
			}
		}
		text, err := os.ReadFile(beside(f.File, ".md"))
		if err != nil {
			return err
		}
		texts = append(texts, text)
	}
	if len(texts) == 0 {
		texts = append(texts, []byte("The search has no finding.\n"))
	}
	return os.WriteFile(s.Report, bytes.Join(texts, []byte("\n---\n\n")), 0o666)
}

// reportAgain is for a finding whose reports are not in the folder.
func (s *search) reportAgain(ctx context.Context, f Finding) error {
	ran, err := scenario.Load(f.File)
	if err != nil {
		return fmt.Errorf("%s: %w", f.File, err)
	}
	here := s.proveFile(ctx, s.Run, f, ran)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the next search writes it
	}
	if !here.holds() && !isDataRace(f.Cause) {
		return fmt.Errorf("%s has no report, and does not fail now; delete it, and the search writes it anew", f.File)
	}
	return s.writeReports(f, here, s.withDataRace(here, f.Cause).section(ran, f.Elsewhere))
}

// proveFile repeats a finding as it is written.
func (s *search) proveFile(ctx context.Context, run RunFunc, f Finding, ran *scenario.Scenario) proof {
	upsets := len(slices.DeleteFunc(slices.Clone(ran.Steps), func(step scenario.Step) bool { return !step.Upset }))
	return s.prove(ctx, run, ran.Source, upsets, f.Cause, How{Path: f.File, InRealTime: !f.IsOnlyFast})
}

// write writes the reports first, since a scenario's file marks its finding as done.
func (s *search) write(path string, d draft, f Finding, p proof) error {
	source, err := d.textAt(filepath.Dir(s.Scenario.Path), s.Out)
	if err != nil {
		return err
	}
	ran, err := scenario.Parse(path+".yaml", source)
	if err != nil {
		return err
	}
	if err := s.writeReports(f, p, p.section(ran, "")); err != nil {
		return err
	}

	// The comment goes last, so that the report's line numbers are the file's.
	text := bytes.NewBufferString(ran.Source)
	fmt.Fprintf(text, "\n# With kubelet %q this %s.\n", s.Versions.Kubelet, p.rate())
	if s.Versions.Runtime != "" {
		fmt.Fprintf(text, "# Its runtime was %s.\n", s.Versions.Runtime)
	}
	if f.IsOnlyFast {
		fmt.Fprintf(text, "%s, where it would take %v. Run it with --time fast.\n", notInRealTime, p.onNode())
	}
	fmt.Fprintf(text, "# %q\n# The search saw that after:\n", f.Cause)
	for _, trial := range f.Trials[:min(len(f.Trials), maxListed)] {
		fmt.Fprintf(text, "#   %s\n", trial)
	}
	if more := len(f.Trials) - maxListed; more > 0 {
		fmt.Fprintf(text, "#   and %d more\n", more)
	}
	return os.WriteFile(ran.Path, text.Bytes(), 0o666)
}
