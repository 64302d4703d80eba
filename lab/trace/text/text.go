// Package text prints a trace for people: one aligned line an event.
package text

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/dustin/go-humanize"

	"crib/lab/trace"
)

// Options say how much to show.
type Options struct {
	Colour   bool
	Verbose  bool // whole messages
	Unfolded bool // each poll, ping and data frame
	Indent   string
}

// Printer folds polling and sums up bulk data, so it holds some events back until Flush.
type Printer struct {
	Options
	Out io.Writer

	polls polls
	runs  []run
	err   error
}

// SGR codes.
const (
	plain, bold, faint               = "", "1", "2"
	red, green, yellow, blue, purple = "31", "32", "33", "34", "35"
)

// Print prints or holds back each event. It returns the first error of any write so far.
func (p *Printer) Print(events []trace.Event) error {
	for _, e := range events {
		switch {
		case p.Unfolded:
			p.event(e)
		case e.Polling:
			p.fold(e)
		case e.Frame != nil && (e.Frame.Type == "ping" || e.Frame.Type == "pong"):
			p.fold(e)
		case e.Frame != nil && e.Frame.Type == "data" && e.Payload == nil:
			p.sum(e)
		default:
			p.flushRuns()
			p.event(e)
		}
	}
	return p.err
}

// Tick prints what has been held back for long enough. Call it a few times a second.
func (p *Printer) Tick(now time.Time) error {
	p.flushRuns()
	if now.Sub(p.polls.since) >= pollInterval {
		p.flushPolls()
	}
	return p.err
}

// Flush prints all that is held back.
func (p *Printer) Flush() error {
	p.flushRuns()
	p.flushPolls()
	return p.err
}

func (p *Printer) event(e trace.Event) {
	switch {
	case e.Kind == trace.Call:
		p.line(e, bold, e.Method, e.Text)
	case e.Kind == trace.Reply && e.Code == "OK":
		p.line(e, green, e.Method, fmt.Sprintf("OK in %s  %s", took(e), e.Text))
	case e.Kind == trace.Reply:
		p.line(e, red, e.Method, fmt.Sprintf("%s in %s  %s", e.Code, took(e), e.Text))
	case e.Kind == trace.Fault:
		p.line(e, yellow, "FAULT", e.Text)
	case e.Kind == trace.Missed:
		p.line(e, yellow, "MISSED", fmt.Sprintf("%d events came faster than they were read", e.Missed))
	case e.Frame != nil:
		p.frame(e, 1)
	case e.Upgrade != nil:
		p.line(e, purple, e.Upgrade.Transport, e.Text)
	default:
		p.line(e, faint, string(e.Kind), e.Text)
	}
	var message bytes.Buffer
	if p.Verbose && json.Indent(&message, e.Message, "", "  ") == nil {
		for line := range strings.SplitSeq(message.String(), "\n") {
			p.write(plain, "      "+line)
		}
	}
	if len(e.Payload) > 0 {
		p.write(plain, fmt.Sprintf("      %q", e.Payload))
	}
}

func took(e trace.Event) string {
	if e.TookMS >= 1000 {
		return fmt.Sprintf("%.1f s", e.TookMS/1000)
	}
	return fmt.Sprintf("%.1f ms", e.TookMS)
}

// frame prints count frames, whose sizes add up to e's.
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
	if e.Kind == trace.Call {
		caller = e.Caller
	}
	subject := strings.TrimSuffix(e.PodName+"/"+e.ContainerName, "/")
	p.write(colour, fmt.Sprintf("%s %5s %-10.10s %s %-18s %-20s %s",
		e.Time.Local().Format("15:04:05.000"), call, caller, arrow, what, shorten(subject, 20), detail))
}

// shorten keeps both ends, where the names that Kubernetes generates differ.
func shorten(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	return string(runes[:width/2-1]) + "…" + string(runes[len(runes)-width/2:])
}

// write is the only way out, so nothing from a container or a client can steer the terminal.
func (p *Printer) write(colour, line string) {
	line = p.Indent + Escape(strings.TrimRight(line, " "))
	if p.Colour && colour != plain {
		line = "\x1b[" + colour + "m" + line + "\x1b[0m"
	}
	if p.err == nil {
		_, p.err = fmt.Fprintln(p.Out, line)
	}
}

// Escape spells out each character that is not visible, as JSON would. So it keeps JSON valid too.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
