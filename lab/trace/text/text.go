// Package text prints a trace for people: one aligned line for each event. Read text.go first.
package text

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"crib/internal/usertext"
	"crib/lab/trace"
)

// Options say how much to show.
type Options struct {
	Colour   bool
	Verbose  bool // whole messages
	Unfolded bool // each poll, ping and data frame
	Indent   string
	Nodes    bool // name the node of each event, as a Printer does anyway once it has seen two
}

// Printer prints one line for many polls, or for many data frames. So it holds some events back until Tick or Flush.
type Printer struct {
	Options
	Out io.Writer

	polls polls
	runs  []run
	lines []byte // not yet written
	err   error

	node       string            // the first that was seen
	namespaces map[string]string // the first that each pod's name was seen in
}

const maxNames = 100_000

// The terminal's codes for text styles (SGR in console_codes(4)).
const (
	plain, bold, faint               = "", "1", "2"
	red, green, yellow, blue, purple = "31", "32", "33", "34", "35"
	cyan                             = "36"
)

// Print prints or holds back each event. It returns the first error of any write so far.
func (p *Printer) Print(events []trace.Event) error {
	for _, e := range events {
		p.node = cmp.Or(p.node, e.Node)
		p.Nodes = p.Nodes || e.Node != "" && e.Node != p.node
	}
	for _, e := range events {
		switch {
		case p.Unfolded:
			p.event(e)
		case e.IsRoutine():
			p.countPoll(e)
		case e.Frame != nil && (e.Frame.Type == "ping" || e.Frame.Type == "pong"):
			p.countPoll(e)
		case e.Frame != nil && e.Frame.Type == "data" && e.Payload == nil:
			p.addToRun(e)
		default:
			p.flushRuns()
			p.event(e)
		}
	}
	return p.send()
}

// Tick prints what has been held back for long enough. Call it a few times a second.
func (p *Printer) Tick(now time.Time) error {
	p.flushRuns()
	if now.Sub(p.polls.since) >= pollInterval {
		p.flushPolls()
	}
	return p.send()
}

// Flush prints all that is held back.
func (p *Printer) Flush() error {
	p.flushRuns()
	p.flushPolls()
	return p.send()
}

func (p *Printer) event(e trace.Event) {
	switch {
	case e.Kind == trace.Call:
		p.line(e, bold, e.Method, e.Text)
	case e.Kind == trace.Reply && e.Code == "OK":
		p.line(e, redIfFailed(e, green), e.Method, fmt.Sprintf("OK in %s  %s", took(e), e.Text))
	case e.Kind == trace.Reply:
		p.line(e, red, e.Method, fmt.Sprintf("%s in %s  %s", e.Code, took(e), e.Text))
	case e.Kind == trace.Fault:
		p.line(e, yellow, "FAULT", e.Text)
	case e.Kind == trace.Node:
		p.line(e, yellow, "NODE", e.Text)
	case e.Kind == trace.Missed:
		p.line(e, yellow, "MISSED", fmt.Sprint(e.Missed, " events ", cmp.Or(e.Text, "came faster than they were read")))
	case e.Kind == trace.Message:
		p.line(e, green, e.Method, e.Text)
	case e.Action == trace.Jumped, e.Action == trace.Arrived:
		p.line(e, faint, "TIME", e.Text)
	case e.Kind == trace.Process:
		p.line(e, redIfFailed(e, yellow), "PROCESS", e.Text)
	case e.Kind == trace.Object:
		p.line(e, cyan, ifPod(e, "pod ", "node ")+e.Action, e.Text)
	case e.Kind == trace.Notice:
		p.line(e, redIfFailed(e, cyan), "event", e.Action+": "+e.Text)
	case e.Frame != nil:
		p.frame(e, 1)
	case e.Upgrade != nil:
		p.line(e, redIfFailed(e, purple), e.Upgrade.Transport, e.Text)
	default:
		p.line(e, redIfFailed(e, faint), string(e.Kind), e.Text)
	}
	if p.Verbose {
		p.message(e.Message)
	}
	if len(e.Payload) > 0 {
		p.write(plain, fmt.Sprintf("      %q", e.Payload))
	}
}

func redIfFailed(e trace.Event, otherwise string) string {
	if e.IsFailure() {
		return red
	}
	return otherwise
}

func ifPod(e trace.Event, yes, no string) string {
	if e.PodName != "" {
		return yes
	}
	return no
}

func (p *Printer) message(message json.RawMessage) {
	var indented bytes.Buffer
	if err := json.Indent(&indented, message, "", "  "); err != nil {
		return // the event has no message
	}
	for line := range strings.SplitSeq(indented.String(), "\n") {
		p.write(plain, "      "+line)
	}
}

func took(e trace.Event) string {
	if e.TookMS >= 1000 {
		return fmt.Sprintf("%.1f s", e.TookMS/1000)
	}
	return fmt.Sprintf("%.1f ms", e.TookMS)
}

// frame prints one line for count frames. e has their total size.
func (p *Printer) frame(e trace.Event, count int) {
	f := e.Frame
	var parts []string
	add := func(present bool, format string, args ...any) {
		if present {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(f.StreamID != 0, "%sstream %d", strings.TrimPrefix(f.Transport+" ", "spdy "), f.StreamID)
	if f.Channel != nil {
		add(true, "channel %d", *f.Channel)
	}
	add(f.RequestID != "", "pair %s, port %d", f.RequestID, f.Port)
	add(f.Type == "data", "%s", humanize.IBytes(uint64(f.Size)))
	add(f.Lost > 0, "about %s of it CUT OFF", humanize.IBytes(uint64(f.Lost)))
	add(count > 1, "%d frames", count)
	add(e.Text != "" && (f.Type != "data" || f.Size == 0), "%s", e.Text)
	p.line(e, blue, strings.TrimSpace(f.Type+" "+strings.TrimPrefix(f.Stream, f.Type)), strings.Join(parts, ", "))
}

func (p *Printer) line(e trace.Event, colour, what, detail string) {
	arrow := " ·"
	switch trace.Client {
	case e.From:
		arrow = "->"
	case e.To:
		arrow = "<-"
	}
	var call, caller string
	if e.Call != 0 {
		call = fmt.Sprint("#", e.Call)
	}
	if e.Kind == trace.Call || e.Kind == trace.Object || e.Kind == trace.Notice {
		caller = strings.TrimPrefix(e.Caller, "kube-")
	}
	subject := cmp.Or(e.Plugin, strings.TrimSuffix(p.podName(e)+"/"+e.ContainerName, "/"))
	when := e.Time.Local().Format("15:04:05.000")
	if p.Nodes {
		when += fmt.Sprintf(" %-8s", shorten(e.Node, 8))
	}
	p.write(colour, fmt.Sprintf("%s %5s %-10.10s %s %-18s %-20s %s",
		when, call, caller, arrow, what, shorten(subject, 20), detail))
}

// podName has the namespace only if a pod of that name has been seen in another one.
func (p *Printer) podName(e trace.Event) string {
	if e.Namespace == "" {
		return e.PodName
	}
	if p.namespaces == nil || len(p.namespaces) > maxNames {
		p.namespaces = map[string]string{}
	}
	p.namespaces[e.PodName] = cmp.Or(p.namespaces[e.PodName], e.Namespace)
	if p.namespaces[e.PodName] == e.Namespace {
		return e.PodName
	}
	return e.Namespace + ":" + e.PodName
}

// shorten cuts out the middle of text, since the names that Kubernetes generates differ at their ends.
func shorten(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	return string(runes[:width/2-1]) + "…" + string(runes[len(runes)-width/2:])
}

// write prints a line. All output is escaped here, so a container or a client cannot send the terminal control codes.
func (p *Printer) write(colour, line string) {
	line = p.Indent + usertext.Escape(strings.TrimRight(line, " "))
	if p.Colour && colour != plain {
		line = "\x1b[" + colour + "m" + line + "\x1b[0m"
	}
	p.lines = append(append(p.lines, line...), '\n')
}

// send writes many lines at once, since a system call for each would take longer than to make it.
func (p *Printer) send() error {
	if p.err == nil && len(p.lines) > 0 {
		_, p.err = p.Out.Write(p.lines)
	}
	p.lines = p.lines[:0]
	return p.err
}
