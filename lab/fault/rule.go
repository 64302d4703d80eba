// Package fault makes a kubelet's calls and streams go wrong on purpose, and ties events such as a power cut to them.
//
//	crib fault --Add, Apply, Wait, Clear--> Rules, in the node <--Inject-- the interceptor of the server or a plugin
//	                                          |  ^--ForSession-- the streaming server
//	                                          +--Act--> the machine
//
// A rule "hits" a call, a message or a session when it matches and takes effect.
// Read rule.go first, then inject.go (the server's side) and match.go (the node's).
package fault

import (
	"fmt"
	"strings"

	"crib/internal/usertext"
	"crib/lab/calls"
	"crib/lab/event"
)

// Rule is one fault. Its JSON is in "crib fault list -o json", so fields may be added, but never changed.
type Rule struct {
	Name      string  `json:"name,omitempty"`
	Method    string  `json:"method"`
	Each      bool    `json:"each,omitempty"`
	Pod       string  `json:"pod,omitempty"`
	Container string  `json:"container,omitempty"`
	Image     string  `json:"image,omitempty"`
	Caller    string  `json:"caller,omitempty"`
	Plugin    string  `json:"plugin,omitempty"`
	Skip      int     `json:"skip,omitempty"`
	Times     int     `json:"times,omitempty"`
	Rate      float64 `json:"rate,omitempty"`
	Seed      *uint64 `json:"seed,omitempty"`

	Error    string         `json:"error,omitempty"`
	Message  string         `json:"message,omitempty"`
	Delay    event.Duration `json:"delay,omitempty"`
	Hold     bool           `json:"hold,omitempty"`
	After    bool           `json:"after,omitempty"`
	NotReady string         `json:"notReady,omitempty"`
	Edit     string         `json:"edit,omitempty"`
	Drop     bool           `json:"drop,omitempty"`
	event.Event

	Refuse   string `json:"refuse,omitempty"`
	Throttle int64  `json:"throttle,omitempty"`
	CutAfter int64  `json:"cutAfter,omitempty"`
}

func (r Rule) waits() bool { return r.Delay > 0 || r.Hold }

// onCall reports whether the rule acts on a gRPC call or its messages, and not on a streaming session.
func (r Rule) onCall() bool {
	return r.Error != "" || r.waits() || r.NotReady != "" || r.Edit != "" || r.Drop || r.Do != ""
}

// OnSession reports whether the rule acts on a streaming session.
func (r Rule) OnSession() bool { return r.Refuse != "" || r.Throttle > 0 || r.CutAfter > 0 }

// onMessages reports whether the rule hits each message of a streamed call, and not the call's start.
func (r Rule) onMessages() bool {
	return calls.Named(r.Method).Reply == calls.Stream && (r.Each || r.Drop || r.Edit != "")
}

// String is the rule as the arguments of "crib fault add".
func (r Rule) String() string {
	words := []string{r.Method}
	add := func(given bool, format string, args ...any) {
		if given {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	add(r.Node != "" && r.Do == "", "--node %s", usertext.ShellQuote(r.Node)) // else the event has it
	add(r.Each, "--each")
	add(r.Pod != "", "--pod %s", usertext.ShellQuote(r.Pod))
	add(r.Container != "", "--container %s", usertext.ShellQuote(r.Container))
	add(r.Image != "", "--image %s", usertext.ShellQuote(r.Image))
	add(r.Plugin != "", "--plugin %s", usertext.ShellQuote(r.Plugin))
	add(r.Caller != "", "--caller %s", r.Caller)
	add(r.Delay > 0, "--delay %v", r.Delay)
	add(r.Hold, "--hold")
	add(r.Do != "", "--do %v", r.Event)
	add(r.Error != "", "--error %s", r.Error)
	add(r.NotReady != "", "--not-ready %s", r.NotReady)
	add(r.Edit != "", "--edit %s", usertext.ShellQuote(r.Edit))
	add(r.Drop, "--drop")
	add(r.Refuse != "", "--refuse %s", r.Refuse)
	add(r.Throttle > 0, "--throttle %d", r.Throttle)
	add(r.CutAfter > 0, "--cut-after %d", r.CutAfter)
	add(r.Message != "", "--message %s", usertext.ShellQuote(r.Message))
	add(r.After, "--after")
	add(r.Skip > 0, "--skip %d", r.Skip)
	add(r.Times > 0, "--times %d", r.Times)
	add(r.Rate > 0, "--rate %v", r.Rate)
	if r.Seed != nil {
		add(true, "--seed %d", *r.Seed)
	}
	add(r.Name != "", "--as %s", r.Name)
	return strings.Join(words, " ")
}
