// Package doctor turns facts about the host into findings: what is wrong, what that
// costs the user, and the fix. Only Observe reads the host, so fixtures can test the rest.
// Read examine.go first, which lists the checks.
package doctor

import (
	"fmt"
	"strings"
)

// Level says how much a finding matters.
type Level string

const (
	OK      Level = "ok"
	Warning Level = "warning" // crib starts, and does less
	Fatal   Level = "fatal"   // crib cannot start
)

// Finding is the result of one check. Its JSON fields may be added to, but never changed.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Summary string `json:"summary"`
	Cost    string `json:"cost,omitempty"`
	Fix     string `json:"fix,omitempty"`
	// Commands carry out the fix, in a POSIX shell.
	Commands []string `json:"commands,omitempty"`
}

const cannotStart = "crib cannot start"

func passed(check, format string, args ...any) Finding {
	return Finding{Check: check, Level: OK, Summary: fmt.Sprintf(format, args...)}
}

func fatal(check, summary, fix string, commands ...string) Finding {
	return Finding{check, Fatal, summary, cannotStart, fix, commands}
}

func warning(check, summary, cost, fix string, commands ...string) Finding {
	return Finding{check, Warning, summary, cost, fix, commands}
}

// Advice is the indented lines that follow the summary.
func (f Finding) Advice() string {
	if f.Level == OK {
		return ""
	}
	lines := append([]string{fmt.Sprintf("\n  Cost: %s\n  Fix:  %s", f.Cost, f.Fix)}, f.Commands...)
	return strings.Join(lines, "\n    ")
}
