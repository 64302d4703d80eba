// Package fault makes CRI calls and streams fail on purpose.
//
//	crib fault --Add, Apply, Release, Clear--> Rules, in the node <--Inject-- the server's interceptor
//	                                             ^--ForSession-- the streaming server
//
// A rule "hits" a call or a session when it matches and takes effect.
// Read rule.go first, then inject.go (the server's side) and match.go (the node's).
package fault

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"crib/internal/usertext"
	"crib/lab/tap/methods"
)

// Rule is one fault. Its JSON is in "crib fault list -o json", so fields may be added, but never changed.
type Rule struct {
	Method    string  `json:"method"`
	Pod       string  `json:"pod,omitempty"`
	Container string  `json:"container,omitempty"`
	Times     int     `json:"times,omitempty"`
	Rate      float64 `json:"rate,omitempty"`
	Seed      *uint64 `json:"seed,omitempty"`

	Error    string   `json:"error,omitempty"`
	Message  string   `json:"message,omitempty"`
	Delay    Duration `json:"delay,omitempty"`
	Hold     bool     `json:"hold,omitempty"`
	After    bool     `json:"after,omitempty"`
	NotReady string   `json:"notReady,omitempty"`

	Refuse   string `json:"refuse,omitempty"`
	Throttle int64  `json:"throttle,omitempty"`
	CutAfter int64  `json:"cutAfter,omitempty"`
}

// Duration is written as in "1m30s".
type Duration time.Duration

func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

func (r Rule) waits() bool     { return r.Delay > 0 || r.Hold }
func (r Rule) onCall() bool    { return r.Error != "" || r.waits() || r.NotReady != "" }
func (r Rule) onSession() bool { return r.Refuse != "" || r.Throttle > 0 || r.CutAfter > 0 }

// Check refuses a rule that contradicts itself, or has a part that could never take effect.
func (r Rule) Check() error {
	if err := methods.Check(r.Method); err != nil {
		return err
	}
	method := methods.Named(r.Method)

	var problem string
	switch {
	case !r.onCall() && !r.onSession():
		problem = "the rule does nothing: give it error, delay, hold, not-ready, refuse, throttle or cut-after"
	case r.onSession() && method.Reply != methods.Session:
		problem = "refuse, throttle and cut-after are for Exec, Attach and PortForward, which have sessions"
	case r.NotReady != "" && r.Method != "Status":
		problem = "not-ready is only for Status"
	case r.onSession() && r.onCall():
		problem = "error, delay and hold act on the call, " +
			"and refuse, throttle and cut-after on its session: make two rules"
	case r.Refuse != "" && (r.Throttle > 0 || r.CutAfter > 0):
		problem = "a refused session has no bytes to throttle or cut: make two rules"
	case r.NotReady != "" && r.Error != "":
		problem = "not-ready changes the reply, and with error there is none"
	case r.Hold && r.Delay > 0:
		problem = "use hold or delay, not both"
	case r.After && r.Error == "" && !r.waits():
		problem = "after needs error, delay or hold"
	case r.After && method.Reply == methods.Stream:
		problem = "after needs a method with one reply, and this one streams many"
	case r.Message != "" && r.Error == "" && r.NotReady == "" && r.Refuse == "":
		problem = "message needs error, not-ready or refuse"
	case r.Seed != nil && r.Rate == 0:
		problem = "seed needs rate"
	case r.Pod != "" && method.Subject == methods.Node:
		problem = "the call is not about one pod, so pod would never match"
	case r.Container != "" && method.Subject != methods.Container:
		problem = "the call is not about one container, so container would never match"
	default:
		return nil
	}
	return errors.New(r.Method + ": " + problem)
}

// String is the rule as the arguments of "crib fault add".
func (r Rule) String() string {
	words := []string{r.Method}
	add := func(given bool, format string, args ...any) {
		if given {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	add(r.Pod != "", "--pod %s", usertext.ShellQuote(r.Pod))
	add(r.Container != "", "--container %s", usertext.ShellQuote(r.Container))
	add(r.Delay > 0, "--delay %v", time.Duration(r.Delay))
	add(r.Hold, "--hold")
	add(r.Error != "", "--error %s", r.Error)
	add(r.NotReady != "", "--not-ready %s", r.NotReady)
	add(r.Refuse != "", "--refuse %s", r.Refuse)
	add(r.Throttle > 0, "--throttle %d", r.Throttle)
	add(r.CutAfter > 0, "--cut-after %d", r.CutAfter)
	add(r.Message != "", "--message %s", usertext.ShellQuote(r.Message))
	add(r.After, "--after")
	add(r.Times > 0, "--times %d", r.Times)
	add(r.Rate > 0, "--rate %v", r.Rate)
	if r.Seed != nil {
		add(true, "--seed %d", *r.Seed)
	}
	return strings.Join(words, " ")
}
