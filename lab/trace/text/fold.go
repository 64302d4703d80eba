package text

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"crib/lab/trace"
)

// pollInterval is how often the count of polls is printed.
const pollInterval = 10 * time.Second

type polls struct {
	since, last time.Time
	counts      map[string]int
}

// countPoll counts a poll or a ping instead of printing it.
func (p *Printer) countPoll(e trace.Event) {
	name := e.Method
	if e.Frame != nil {
		name = e.Frame.Type
	}
	if e.Probe {
		name = "exec probe"
	}
	if e.Kind == trace.Reply || name == "pong" {
		return
	}
	if p.polls.counts == nil {
		p.polls = polls{since: e.Time, counts: map[string]int{}}
	}
	p.polls.counts[name]++
	p.polls.last = e.Time
	if e.Time.Sub(p.polls.since) >= pollInterval {
		p.flushPolls()
	}
}

func (p *Printer) flushPolls() {
	counts := p.polls.counts
	if counts == nil {
		return
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b))
	})
	total := 0
	for i, name := range names {
		total += counts[name]
		names[i] = fmt.Sprint(name, " ", counts[name])
	}
	p.line(trace.Event{Time: p.polls.last}, faint, fmt.Sprint("polled ", total, " times"), strings.Join(names, ", "))
	p.polls = polls{}
}

// run is a series of data frames in one direction of one stream, printed as one line.
// Any other event that is printed ends all runs.
type run struct {
	first trace.Event
	count int
}

func (p *Printer) addToRun(e trace.Event) {
	for i := range p.runs {
		r := &p.runs[i]
		f := r.first.Frame
		sameStream := f.Stream == e.Frame.Stream && f.StreamID == e.Frame.StreamID && f.Port == e.Frame.Port
		if sameStream && r.first.Call == e.Call && r.first.From == e.From {
			f.Size += e.Frame.Size
			f.Lost += e.Frame.Lost
			r.count++
			return
		}
	}
	e.Frame = new(*e.Frame) // a copy, since its Size will grow
	p.runs = append(p.runs, run{e, 1})
}

func (p *Printer) flushRuns() {
	for _, r := range p.runs {
		p.frame(r.first, r.count)
	}
	p.runs = nil
}
