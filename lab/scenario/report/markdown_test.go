package report

import (
	"strings"
	"testing"

	"crib/lab/scenario"
)

func TestUsersTextStaysInBlocksOfCode(t *testing.T) {
	const hostile = "x\r```\n\n# EVIL <img src=x>\r\n/close EVIL\r@EVIL \x1b[2J"
	result := scenario.Result{File: "a" + hostile, Title: hostile, Link: hostile}
	result.Add(scenario.Outcome{
		Verdict: scenario.Fail, Steps: []scenario.StepTaken{{Summary: hostile}},
		Problem: &scenario.Problem{Reason: hostile, Output: hostile + " open-sesame"},
	})
	text := Issue{
		Versions: scenario.Versions{Kubelet: hostile, Runtime: hostile}, Elsewhere: hostile,
		Section: Section{
			Scenario: &scenario.Scenario{Source: hostile, Images: []string{hostile}}, Result: result,
			Evidence: scenario.Evidence{Secrets: []string{"open-sesame"}},
		},
	}.Markdown()
	if strings.ContainsAny(text, "\r\x1b") || strings.Contains(text, "open-sesame") || strings.Count(text, "\n### ") != 9 {
		t.Errorf("want ten headings, and no control character or secret:\n%s", text)
	}
	previous := ""
	for line := range strings.Lines(text) {
		isCode := strings.HasPrefix(line, "    ")
		// An indented line that follows prose would be part of that paragraph.
		if !isCode && strings.Contains(line, "EVIL") || isCode && previous != "\n" && !strings.HasPrefix(previous, "    ") {
			t.Errorf("this is not code: %q", line)
		}
		previous = line
	}
}
