package report

import (
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"

	"crib/lab/scenario"
	"crib/lab/trace"
)

const markup = `</pre><script>alert("x")</script>]]>&`

func resultsWith(text string, verdicts ...scenario.Verdict) scenario.Results {
	result := scenario.Result{File: text, Title: text, Link: "javascript:alert(1)"}
	for _, verdict := range verdicts {
		run := scenario.Outcome{Verdict: verdict, Steps: []scenario.StepTaken{{Summary: text}}}
		if verdict != scenario.Pass {
			run.Problem = &scenario.Problem{Line: 2, Reason: text, Output: text + "\x1b[31m\x00"}
		}
		result.Add(run)
	}
	return scenario.Results{Verdict: result.Verdict, Versions: scenario.Versions{Kubelet: text}, Scenarios: []scenario.Result{result}}
}

// pageWith returns a page that has the text in every place that takes some.
func pageWith(t *testing.T, text string, secrets ...string) string {
	message, _ := json.Marshal(struct{ Command string }{text})
	results := resultsWith(text, scenario.Fail)
	var page strings.Builder
	err := HTML(&page, results, []Section{{
		Scenario: &scenario.Scenario{Path: text, Source: text},
		Result:   results.Scenarios[0],
		Evidence: scenario.Evidence{KubeletLog: text, Secrets: secrets, Trace: []trace.Event{{Text: text, Message: message}}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestTextStaysTextInThePage(t *testing.T) {
	page := pageWith(t, markup)
	if strings.Contains(page, "<script>alert") || strings.Contains(page, `href="javascript`) || !strings.Contains(page, "&lt;script&gt;alert") {
		t.Error(page)
	}
}

func TestSecretsAreRedacted(t *testing.T) {
	for text, declared := range map[string]string{
		"mysql -phunter22":                   "hunter22",
		`say "hunter\"22"`:                   `hunter"22`,
		"data: aHVudGVyMjI=":                 "hunter22",
		"  first\n  hunter22":                "first\nhunter22\n",
		"--from-literal=a=hunter22":          "",
		"PASSWORD='hunter22'":                "",
		"http://me:hunter22@host/":           "",
		"Authorization: Bearer hunter22":     "",
		"eyJhbGciOiJ9.hunter22abc.signature": "",
		"-----BEGIN EC PRIVATE KEY-----\nhunter22\n-----END EC PRIVATE KEY-----": "",
	} {
		page := pageWith(t, text, declared)
		if strings.Contains(page, "hunter") || strings.Contains(page, "aHVudGVy") {
			t.Errorf("%q is in the page", text)
		}
	}
	if !strings.Contains(pageWith(t, "hunter22"), "hunter22") {
		t.Error("what is no secret is missing from the page")
	}
}

func TestRedactionKeepsMessagesWhole(t *testing.T) {
	r := newRedactor([]Section{{Evidence: scenario.Evidence{Secrets: []string{"true", "name"}}}})
	got := r.events([]trace.Event{{Message: json.RawMessage(`{"name" :"true","tty":true,"a":["\\","\"true\":","true"]}`)}})[0].Message
	if string(got) != `{"name" :"REDACTED","tty":true,"a":["\\","\"REDACTED\":","REDACTED"]}` {
		t.Errorf("got %s", got)
	}
}

func TestJUnit(t *testing.T) {
	var file strings.Builder
	if err := JUnit(&file, resultsWith(markup, scenario.Pass, scenario.Fail, scenario.None)); err != nil {
		t.Fatal(err)
	}
	var read junitSuites
	if err := xml.Unmarshal([]byte(file.String()), &read); err != nil {
		t.Fatal(err)
	}
	s := read.Suite
	if s.Tests != 3 || s.Failures != 1 || s.Errors != 1 || len(s.Cases) != 3 {
		t.Fatal(file.String())
	}
	if s.Cases[0].Failure != nil || s.Cases[0].Name != markup+" (run 1)" || s.Cases[1].Failure.Message != markup+":2: "+markup || s.Cases[2].Error == nil {
		t.Error(file.String())
	}
}

func TestRate(t *testing.T) {
	got := Rate(scenario.Result{Passed: 2, Failed: 1, NoVerdict: 4})
	if got != "failed 1 of 3 runs (33.3%), and 4 more had no verdict" {
		t.Error(got)
	}
}
