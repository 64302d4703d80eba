package invariant

import (
	"slices"
	"strings"

	"crib/internal/lazy"
)

// NoRace is the invariant that only a kubelet built with -race can break.
const NoRace = "no-race"

// DataRace is a report of Go's race detector.
type DataRace struct {
	How    string `json:"how"` // the same for all reports with these two stacks
	Report string `json:"report,omitempty"`
}

// stackDepth is how many functions of a stack tell races apart. Those further out only say how the code was reached.
const stackDepth = 3

var (
	raceReport = lazy.Regexp(`(?s)WARNING: DATA RACE\n.*?\n==================\n`)
	// Other goroutines go on logging while the detector prints.
	logLine = lazy.Regexp(`(?m)^[IWEF]\d{4} \d\d:.*\n`)
	// A frame is a function, and then its file on a line that is indented further.
	frame = lazy.Regexp(`(?m)^  (\S*/)?(\S+)\(\)$`)
)

// DataRaces returns those in a kubelet's log, each once.
func DataRaces(log string) (races []DataRace) {
	for _, report := range raceReport().FindAllString(log, -1) {
		report = logLine().ReplaceAllString(report, "")
		// The first two paragraphs are the accesses, of which either may come first in another run.
		first, rest, _ := strings.Cut(report, "\n\n")
		second, _, _ := strings.Cut(rest, "\n\n")
		one, other := innermost(first), innermost(second)
		how := "a data race between " + min(one, other) + " and " + max(one, other)
		if !slices.ContainsFunc(races, func(race DataRace) bool { return race.How == how }) {
			races = append(races, DataRace{how, report})
		}
	}
	return races
}

// innermost names a stack. It leaves out the runtime's own functions, such as that which writes to a map.
func innermost(stack string) string {
	var functions []string
	for _, match := range frame().FindAllStringSubmatch(stack, -1) {
		dir, function := match[1], match[2]
		if !strings.HasPrefix(dir+function, "runtime.") && !strings.HasPrefix(dir, "internal/") {
			functions = append(functions, function)
		}
	}
	if len(functions) == 0 {
		return "an access whose stack is lost"
	}
	return strings.Join(functions[:min(len(functions), stackDepth)], " < ")
}

func noRace(r *replay, _ Pod) *Breach {
	if races := DataRaces(r.KubeletLog); len(races) > 0 {
		return &Breach{How: races[0].How, Output: races[0].Report}
	}
	return nil
}
