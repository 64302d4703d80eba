package report

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"html"
	"io"
	"net/url"
	"slices"
	"strings"

	"crib/lab/scenario"
	"crib/lab/trace/web"
)

//go:embed head.html
var head string

// Section is the part of a page that is about one file.
type Section struct {
	Scenario *scenario.Scenario // nil if the file could not be parsed
	Result   scenario.Result
	Evidence scenario.Evidence // of the first run that had the result's verdict
	Note     string
}

// page builds HTML. Its markup is all constant, and each value in it is redacted and escaped.
// html/template would make crib 6 MB larger; see package web.
type page struct {
	out      *bufio.Writer // Flush reports its errors
	redactor redactor
}

func (p *page) add(markup string, values ...string) {
	for _, value := range values {
		var before string
		before, markup, _ = strings.Cut(markup, "{}")
		fmt.Fprint(p.out, before, html.EscapeString(strings.ToValidUTF8(p.redactor.All(value), "\uFFFD")))
	}
	fmt.Fprintln(p.out, markup)
}

// HTML writes one page that needs no other file.
func HTML(w io.Writer, results scenario.Results, sections []Section) error {
	p := &page{bufio.NewWriter(w), newRedactor(sections)}
	title := fmt.Sprint(len(sections), " scenarios")
	isOther := func(s Section) bool { return s.Result.File != sections[0].Result.File }
	if len(sections) > 0 && !slices.ContainsFunc(sections, isOther) {
		title = cmp.Or(sections[0].Result.Title, sections[0].Result.File)
	}
	p.add(head, title)
	p.add(`<h1>`+badge(results.Verdict)+` {}</h1><dl>`, title)
	for _, version := range versions(results.Versions) {
		p.add(`<dt>{}</dt><dd>{}</dd>`, version.Name, version.Value)
	}
	p.add(`</dl>`)
	for _, section := range sections {
		if err := p.addSection(section, len(sections) > 1); err != nil {
			return err
		}
	}
	p.add(`<footer>Made by <code>crib test</code>. The values of Secrets and of environment variables, and whatever
looks like a token or a password, are shown as REDACTED.</footer></body></html>`)
	return p.out.Flush()
}

func badge(verdict scenario.Verdict) string {
	return fmt.Sprintf(`<span class="verdict %s">%s</span>`, verdict, Word(verdict))
}

func (p *page) addSection(s Section, oneOfMany bool) error {
	r := s.Result
	p.add(`<section>`)
	if oneOfMany {
		p.add(`<h2>`+badge(r.Verdict)+` {}</h2>`, cmp.Or(r.Title, r.File))
	}
	p.addLink(r.Link)
	if s.Note != "" {
		p.add(`<p><strong>{}</strong></p>`, s.Note)
	}
	if r.Control {
		p.add(`<p>This is the control: the scenario without its trigger.</p>`)
	}
	if len(r.Runs) > 1 {
		p.add(`<p>It {}. The first run with this verdict follows.</p>`, Rate(r))
	}
	run := r.Runs[slices.IndexFunc(r.Runs, func(run scenario.Outcome) bool { return run.Verdict == r.Verdict })]
	failedLine := 0
	if run.Problem != nil {
		failedLine = run.Problem.Line
		p.add(`<pre class="problem">{}: {}`+"\n{}</pre>",
			Place(r.File, run.Problem), run.Problem.Reason, Details(run.Problem))
	}
	if len(run.Steps) > 0 {
		p.add(`<h3>Steps</h3><pre>{}</pre>`, steps(run))
	}
	if s.Scenario != nil {
		p.addSource(s.Scenario, failedLine)
	}
	if len(s.Evidence.Trace) > 0 {
		if err := p.addTimeline(s.Evidence, oneOfMany); err != nil {
			return err
		}
	}
	if s.Evidence.KubeletLog != "" {
		p.add(`<details><summary>The kubelet's log</summary><pre class="log">{}</pre></details>`, s.Evidence.KubeletLog)
	}
	p.add(`</section>`)
	return nil
}

// addLink adds a hyperlink only for a web address, since a click on a "javascript:" URL would run it.
func (p *page) addLink(link string) {
	address, err := url.Parse(link)
	switch {
	case err == nil && (address.Scheme == "http" || address.Scheme == "https"):
		p.add(`<p><a href="{}" rel="noreferrer">{}</a></p>`, link, link)
	case link != "":
		p.add(`<p>{}</p>`, link)
	}
}

func (p *page) addSource(s *scenario.Scenario, failedLine int) {
	p.add(`<h3>Scenario: {}</h3><pre class="source">`, s.Path)
	// Some secrets span lines, so the text is redacted whole. That keeps its number of lines.
	for i, line := range strings.Split(strings.TrimRight(p.redactor.All(s.Source), "\r\n"), "\n") {
		markup := `<span>{}</span>`
		if i+1 == failedLine {
			markup = `<span class="failed">{}</span>`
		}
		p.add(markup, strings.TrimSuffix(line, "\r"))
	}
	p.add(`</pre>`)
}

// addTimeline puts the page of "crib trace --html" in a frame.
func (p *page) addTimeline(evidence scenario.Evidence, folded bool) error {
	details := `<details open>`
	if folded {
		details = `<details>`
	}
	// Bypass add, which redacts: a secret such as "true" must not be cut out of the page's script.
	fmt.Fprint(p.out, details, `<summary>Timeline</summary><iframe title="Timeline" `,
		`sandbox="allow-scripts allow-downloads" srcdoc="`)
	timeline, err := web.NewPageWriter(attributeWriter{p.out})
	if err != nil {
		return err
	}
	for events := range slices.Chunk(evidence.Trace, web.BatchEvents) {
		if err := timeline.Write(p.redactor.events(events)); err != nil {
			return err
		}
	}
	if err := timeline.Close(); err != nil {
		return err
	}
	p.add(`"></iframe></details>`)
	return nil
}

// attributeWriter escapes what goes between the double quotes of an attribute.
type attributeWriter struct{ out io.Writer }

var attributeEscaper = strings.NewReplacer("&", "&amp;", `"`, "&#34;")

func (w attributeWriter) Write(text []byte) (int, error) {
	_, err := attributeEscaper.WriteString(w.out, string(text))
	return len(text), err
}
