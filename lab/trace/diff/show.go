package diff

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"strings"

	"crib/internal/usertext"
)

// Result is a comparison of two files. Its JSON is the output of "crib trace diff -o json", so its keys never change.
type Result struct {
	A           string       `json:"a"`
	B           string       `json:"b"`
	Differences []Difference `json:"partings"`
}

func (r Result) summary() string {
	if len(r.Differences) == 0 {
		return "The two runs agree."
	}
	return "The runs part first in " + r.Differences[0].String() + "."
}

const noMore = "(nothing more)"

// WriteText marks the steps of A with - and those of B with +, as diff does.
func (r Result) WriteText(w io.Writer) error {
	lines := []string{r.summary()}
	if len(r.Differences) > 0 {
		lines = append(lines, "--- "+r.A, "+++ "+r.B)
	}
	add := func(mark string, steps []Step) {
		for _, step := range steps {
			lines = append(lines, fmt.Sprintf("%s %6.1fs  %s", mark, step.Seconds, step.Text))
		}
		if len(steps) == 0 && mark != " " {
			lines = append(lines, fmt.Sprintf("%s %7s  %s", mark, "", noMore))
		}
	}
	for _, d := range r.Differences {
		lines = append(lines, "", d.String())
		add(" ", d.Both)
		add("-", d.A)
		add("+", d.B)
	}
	out := bufio.NewWriter(w)
	for _, line := range lines {
		fmt.Fprintln(out, usertext.Escape(line))
	}
	return out.Flush()
}

const head = `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>crib trace diff</title>
<style>
body { max-width: 1200px; margin: 20px auto; padding: 0 14px; color: #14181f; font: 17px/1.4 system-ui, sans-serif; }
h1 { font-size: 22px; } h2 { margin: 26px 0 6px; font-size: 18px; }
table { width: 100%; border-collapse: collapse; table-layout: fixed; overflow-wrap: anywhere; }
td, th { padding: 4px 10px; border: 1px solid #c3cad4; text-align: left; } th { background: #f2f4f8; }
.both td { color: #454e5c; text-align: center; } .first td { background: #fff2bf; font-weight: bold; }
time { margin-right: 10px; color: #454e5c; font: 14px ui-monospace, monospace; }
</style>
`

// WriteHTML writes a page with the two runs side by side.
func (r Result) WriteHTML(w io.Writer) error {
	escape := func(s string) string { return html.EscapeString(usertext.Escape(s)) }
	cell := func(steps []Step, i int) string {
		switch {
		case i < len(steps):
			return fmt.Sprintf("<time>%.1f s</time>%s", steps[i].Seconds, escape(steps[i].Text))
		case i == 0:
			return noMore
		}
		return ""
	}
	var page strings.Builder
	fmt.Fprintf(&page, "%s<h1>%s</h1>\n", head, escape(r.summary()))
	for _, d := range r.Differences {
		fmt.Fprintf(&page, "<h2>%s</h2><table><tr><th>%s<th>%s\n", escape(d.String()), escape(r.A), escape(r.B))
		for i := range d.Both {
			fmt.Fprintf(&page, "<tr class=both><td colspan=2>%s\n", cell(d.Both, i))
		}
		for i, class := 0, "first"; i < max(len(d.A), len(d.B)); i, class = i+1, "later" {
			fmt.Fprintf(&page, "<tr class=%s><td>%s<td>%s\n", class, cell(d.A, i), cell(d.B, i))
		}
		page.WriteString("</table>\n")
	}
	_, err := io.WriteString(w, page.String())
	return err
}
