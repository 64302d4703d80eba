package report

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"crib/internal/usertext"
	"crib/lab/scenario"
)

// maxPasted keeps each long part of an issue well within GitHub's limit for the whole, which is 65,536 characters.
const maxPasted = 25_000

// Issue is one result in the form of Kubernetes' template for a bug report.
type Issue struct {
	Versions scenario.Versions
	Section
	Rate      string // a sentence, in place of that of the Result's runs
	Elsewhere string // what has come of it on another runtime
}

// markdown builds the text. Its prose is all constant, and each value goes into a block of code.
type markdown struct {
	strings.Builder
	redactor redactor
}

func (m *markdown) say(prose string) { m.WriteString(prose + "\n\n") }

// quote indents its block. No text can end such a block as three backticks end a fence. And no line of it starts with
// a slash, which Kubernetes' bot would take for a command.
func (m *markdown) quote(text string) {
	text = usertext.EscapeLines(strings.ReplaceAll(m.redactor.All(strings.TrimPrefix(text, "\ufeff")), "\r\n", "\n"))
	if len(text) > maxPasted {
		text = strings.ToValidUTF8(text[:maxPasted], "") + "\n(the rest is too long for an issue)"
	}
	for line := range strings.Lines(strings.TrimRight(text, "\n") + "\n") {
		m.WriteString("    " + line)
	}
	m.WriteString("\n")
}

// Markdown returns the text to paste.
func (i Issue) Markdown() string {
	m, r := &markdown{redactor: newRedactor([]Section{i.Section})}, i.Result
	run := r.Runs[slices.IndexFunc(r.Runs, func(run scenario.Outcome) bool { return run.Verdict == r.Verdict })]
	problem := cmp.Or(run.Problem, &scenario.Problem{Reason: "every expect and invariant held"})

	m.say("### What happened?")
	if r.Verdict != scenario.Fail {
		m.say("**This run shows no bug: its verdict is " + Word(r.Verdict) + ".**")
	}
	m.quote(Place(filepath.Base(r.File), problem) + ": " + problem.Reason + "\n" + Details(problem))
	if len(run.Steps) > 0 {
		m.say("The steps up to there:")
		m.quote(steps(run))
	}

	m.say("### What did you expect to happen?")
	m.quote(cmp.Or(r.Title, problem.Expected, "The scenario passes."))

	m.say("### How can we reproduce it (as minimally and precisely as possible)?")
	i.reproduce(m)

	m.say("### Anything else we need to know?")
	m.say(cmp.Or(i.Rate, "It "+Rate(r)+"."))
	if r.Link != "" {
		m.say("The scenario names this report:")
		m.quote(r.Link)
	}
	i.environment(m)
	return strings.TrimSuffix(m.String(), "\n")
}

func (i Issue) reproduce(m *markdown) {
	switch {
	case i.Scenario == nil:
		m.say("The scenario could not be read.")
		return
	case len(i.Scenario.Source) > maxPasted:
		m.say("The scenario is too long for an issue, so it is attached. Save it as `bug.yaml`.")
	default:
		m.say("Save this scenario as `bug.yaml`.")
		m.quote(i.Scenario.Source)
		if m.redactor.All(i.Scenario.Source) != i.Scenario.Source {
			m.say("Put a value of your own in place of each REDACTED.")
		}
	}
	if files := slices.Concat(i.Scenario.Images, i.Scenario.Applied); len(files) > 0 {
		m.say("It needs these files too:")
		m.quote(strings.Join(files, "\n"))
	}
	command := "`crib test bug.yaml`"
	if i.Result.Control {
		command = "`crib test --control bug.yaml`"
	}
	m.say("Then run " + command + ", which takes no root and no cluster. Add `--kubelet PATH` for a build of your own.")
	if i.Scenario.HasControl() && !i.Result.Control {
		m.say("With `--control` it leaves out the steps that have `trigger: true`.")
	}
}

func (i Issue) environment(m *markdown) {
	v := i.Versions
	m.say("### Kubernetes version")
	components := "kubelet " + v.Kubelet
	if v.APIServer != "" && (i.Scenario == nil || i.Scenario.Cluster) {
		components += "\nkube-apiserver " + v.APIServer
	}
	m.quote(components)
	m.say("### Cloud provider")
	m.say("None.")
	m.say("### OS version")
	m.quote("Linux " + v.Kernel)
	m.say("### Install tools")
	m.quote("crib " + v.Crib + ", with an unmodified kubelet in a user namespace")
	m.say("### Container runtime (CRI) and version (if applicable)")
	m.quote(cmp.Or(v.Runtime, "crib's own"))
	switch {
	case i.Elsewhere != "":
		m.quote(i.Elsewhere)
	case v.Runtime == "":
		m.say("This run does not say whether containerd confirms it.")
	}
	m.say("### Related plugins (CNI, CSI, ...) and versions (if applicable)")
	if i.Scenario != nil && len(i.Scenario.Devices()) > 0 {
		m.say("crib's own plugins serve the node's devices, besides any that the scenario applies.")
	} else {
		m.say("None but those that the scenario applies.")
	}
}
