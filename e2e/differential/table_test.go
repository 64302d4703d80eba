//go:build e2e

package differential

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A difference is one fact, and its value with each runtime.
type difference struct{ fact, crib, peer string }

// A row of the table in docs/cri.md excuses some differences. Each cell must match, by
// one of its `code spans`, in which * stands for any text. A cell without any matches everything.
type row struct {
	fact, when, crib, peer *regexp.Regexp
	text                   string
	hits                   int
}

type table []*row

const tableHeading = "\n## Differences from containerd\n"

func readTable(t *testing.T) table {
	manual, err := os.ReadFile(filepath.Join(binDir, "cri.md"))
	check(t, err)
	return parseTable(t, string(manual))
}

func parseTable(t *testing.T, manual string) (rows table) {
	_, section, found := strings.Cut(manual, tableHeading)
	if !found {
		t.Fatalf("docs/cri.md lacks the heading %q", tableHeading)
	}
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		cells := strings.Split(strings.Trim(line, "|\n"), "|")
		if len(cells) != 5 || strings.TrimSpace(cells[4]) == "" {
			t.Fatalf("docs/cri.md: this row needs five cells, the last with a reason: %s", line)
		}
		rows = append(rows, &row{
			fact: pattern(cells[0]), when: pattern(cells[1]), crib: pattern(cells[2]), peer: pattern(cells[3]),
			text: cells[0] + "|" + cells[1],
		})
	}
	return rows
}

var codeSpan = regexp.MustCompile("`([^`]*)`")

func pattern(cell string) *regexp.Regexp {
	var choices []string
	for _, span := range codeSpan.FindAllStringSubmatch(cell, -1) {
		choices = append(choices, strings.ReplaceAll(regexp.QuoteMeta(span[1]), `\*`, ".*"))
	}
	if choices == nil {
		return regexp.MustCompile("")
	}
	return regexp.MustCompile("(?s)^(" + strings.Join(choices, "|") + ")$")
}

func (rows table) explains(d difference, traits []string) bool {
	for _, r := range rows {
		applies := r.when.MatchString("") || slices.ContainsFunc(traits, r.when.MatchString)
		if applies && r.fact.MatchString(d.fact) && r.crib.MatchString(d.crib) && r.peer.MatchString(d.peer) {
			r.hits++
			return true
		}
	}
	return false
}

func TestARowExcusesOnlyWhatItSays(t *testing.T) {
	rows := parseTable(t, tableHeading+"| `mount /a/*`, `umask` | `tty` | `ro*` | Any | A reason |\n")
	for _, test := range []struct {
		difference
		trait string
		want  bool
	}{
		{difference{"mount /a/b", "ro,nodev", "rw"}, "tty", true},
		{difference{"umask", "ro", "none"}, "tty", true},
		{difference{"mount /ab", "ro", "rw"}, "tty", false},
		{difference{"mount /a/b", "rw", "ro"}, "tty", false},
		{difference{"mount /a/b", "ro", "rw"}, "stdin", false},
	} {
		if got := rows.explains(test.difference, []string{test.trait}); got != test.want {
			t.Errorf("%v: got %v", test, got)
		}
	}
}
