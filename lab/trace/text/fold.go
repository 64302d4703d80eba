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

func (p *Printer) fold(e trace.Event) {
	name := e.Method
	if e.Frame != nil {
		name = e.Frame.Type
	}
	if e.Kind == trace.Reply || name == "pong" {
		return
	}
	if p.polls.counts == nil {
		p.polls = polls{since: e.Time, counts: map[string]int{}}
	}
	p.polls.counts[name]++
	if p.polls.last = e.Time; e.Time.Sub(p.polls.since) >= pollInterval {
		p.flushPolls()
	}
}

func (p *Printer) flushPolls() {
	counts := p.polls.counts
	if counts == nil {
		return
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	total := 0
	for i, name := range names {
		total += counts[name]
		names[i] = fmt.Sprint(name, " ", counts[name])
	}
	p.line(trace.Event{Time: p.polls.last}, faint, fmt.Sprint("polled ", total, " times"), strings.Join(names, ", "))
	p.polls = polls{}
}

// run is data frames that go the same way on one stream, with nothing but other data between them.
type run struct {
	first trace.Event
	count int
}

func (p *Printer) sum(e trace.Event) {
	for i := range p.runs {
		r := &p.runs[i]
		if f := r.first.Frame; r.first.Call == e.Call && r.first.From == e.From && f.Stream == e.Frame.Stream && f.StreamID == e.Frame.StreamID && f.Port == e.Frame.Port {
			f.Size += e.Frame.Size
			r.count++
			return
		}
	}
	e.Frame = new(*e.Frame)
	p.runs = append(p.runs, run{e, 1})
}

func (p *Printer) flushRuns() {
	for _, r := range p.runs {
		p.frame(r.first, r.count)
	}
	p.runs = nil
}
