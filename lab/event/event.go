package event

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"crib/internal/usertext"
	"crib/lab/programs"
)

// Event is a row of the Table, with the values that it takes. A zero value is one that was not given.
// Its JSON is part of a fault's, so fields may be added, but never changed.
type Event struct {
	Do        Name     `json:"do,omitempty"`
	DownFor   Duration `json:"downFor,omitempty"`
	Grace     Duration `json:"grace,omitempty"`
	By        Duration `json:"by,omitempty"`
	Device    string   `json:"device,omitempty"`
	Index     *int     `json:"index,omitempty"`
	Component string   `json:"component,omitempty"`
	Of        string   `json:"of,omitempty"`
	Node      string   `json:"node,omitempty"`
}

// Key names a value of an Event, both in a file and as a flag.
type Key string

const (
	DownFor   Key = "down-for"
	Grace     Key = "grace"
	By        Key = "by"
	Device    Key = "device"
	Index     Key = "index"
	Component Key = "component"
	Of        Key = "of"
	Node      Key = "node" // every event takes it
)

// Param says how to read and to write the value of a Key.
type Param struct {
	Key       Key
	Usage     string
	IsInteger bool
	Set       func(e *Event, text string) error
	Get       func(e Event) string // empty if the value was not given
}

// Params has one for each Key.
var Params = []Param{
	{
		Key: DownFor, Usage: "let the event last for this `duration`",
		Set: func(e *Event, text string) error { return e.DownFor.SetPositive(text) },
		Get: func(e Event) string { return e.DownFor.textIfGiven() },
	},
	{
		Key: Grace, Usage: "in a reboot, give containers this `duration` from SIGTERM to SIGKILL, and not 2s",
		Set: func(e *Event, text string) error { return e.Grace.SetPositive(text) },
		Get: func(e Event) string { return e.Grace.textIfGiven() },
	},
	{
		Key: By, Usage: "step the clock, or go forward, by this `duration`, such as -1h or 10m",
		Set: func(e *Event, text string) error {
			if e.By.UnmarshalText([]byte(text)) != nil || e.By == 0 {
				return fmt.Errorf("%.40q is not a step of the clock, such as -1h or +90s", text)
			}
			return nil
		},
		Get: func(e Event) string { return e.By.textIfGiven() },
	},
	{
		Key: Device, Usage: "the `name` of the event's devices or driver, such as example.com/gpu",
		Set: func(e *Event, text string) error {
			e.Device = text
			return nil
		},
		Get: func(e Event) string { return e.Device },
	},
	{
		Key: Index, Usage: "the `number` of one of those devices, counting from 0, which is the default", IsInteger: true,
		Set: func(e *Event, text string) error {
			index, err := strconv.Atoi(text)
			if e.Index = &index; err != nil || index < 0 {
				return fmt.Errorf("%.40q is not the index of a device, such as 0", text)
			}
			return nil
		},
		Get: func(e Event) string {
			if e.Index == nil {
				return ""
			}
			return strconv.Itoa(*e.Index)
		},
	},
	{
		Key: Component, Usage: "the `component` to stop or start, if it is not the kubelet",
		Set: func(e *Event, text string) (err error) {
			e.Component, err = programs.ComponentNamed(text)
			return err
		},
		Get: func(e Event) string { return e.Component },
	},
	{
		Key: Of, Usage: "the `POD` or POD/CONTAINER to change; each may be a glob",
		Set: func(e *Event, text string) error {
			e.Of = text
			if _, err := path.Match(text, ""); err != nil || strings.Count(text, "/") > 1 || strings.Trim(text, "/") != text {
				return fmt.Errorf("%.100q is not a pod or a container, such as web or web/main", text)
			}
			return nil
		},
		Get: func(e Event) string { return e.Of },
	},
	{
		Key: Node, Usage: "the `name` of the node, if it is not the first",
		Set: func(e *Event, text string) error {
			e.Node = text
			return nil
		},
		Get: func(e Event) string { return e.Node },
	},
}

// Param returns the Key's entry in Params.
func (k Key) Param() Param {
	return Params[slices.IndexFunc(Params, func(p Param) bool { return p.Key == k })]
}

// maxFastForward is well within the life of the cluster's certificates.
const maxFastForward = Duration(30 * 24 * time.Hour)

// Check refuses an event that does not exist, lacks a value, or has one that it would ignore.
func (e Event) Check() error {
	if err := usertext.CheckName("event", string(e.Do), Names()); err != nil {
		return err
	}
	for _, p := range Params {
		switch takes, has := slices.Contains(e.Do.Row().Takes, p.Key), p.Get(e) != ""; {
		case has && !takes && p.Key != Node:
			return fmt.Errorf("%s takes no %s", e.Do, p.Key)
		case takes && !has && (p.Key == By || p.Key == Device || p.Key == Of):
			return fmt.Errorf("%s needs %q: %s", e.Do, p.Key, strings.ReplaceAll(p.Usage, "`", ""))
		}
	}
	if e.Do == FastForward && (e.By < 0 || e.By > maxFastForward) {
		return fmt.Errorf("%s goes forward only, and by up to %.0fh", e.Do, time.Duration(maxFastForward).Hours())
	}
	return nil
}

// String is the event as the arguments of "crib node do".
func (e Event) String() string {
	words := []string{string(e.Do)}
	for _, p := range Params {
		value := p.Get(e)
		if value == "" {
			continue
		}
		if p.Key == Device || p.Key == Of || p.Key == Node {
			value = usertext.ShellQuote(value)
		}
		words = append(words, "--"+string(p.Key), value)
	}
	return strings.Join(words, " ")
}

// DeviceIndex returns Index, or its default.
func (e Event) DeviceIndex() int { return *cmp.Or(e.Index, new(0)) }

// ComponentName returns Component, or its default.
func (e Event) ComponentName() string { return cmp.Or(e.Component, programs.Kubelet) }

// EndsKubelet reports whether the kubelet's process ends.
func (e Event) EndsKubelet() bool {
	return e.Do.Row().EndsKubelet && e.ComponentName() == programs.Kubelet
}

// NeedsAPI reports whether the event needs a cluster, and not just a kubelet.
func (e Event) NeedsAPI() bool { return e.Do.Row().NeedsAPI || e.ComponentName() != programs.Kubelet }

// Duration is written as in "1m30s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// SetPositive refuses a zero, which would be taken for a value that was not given.
func (d *Duration) SetPositive(text string) error {
	if d.UnmarshalText([]byte(text)) != nil || *d <= 0 {
		return errors.New("use a time above 0 with a unit, such as 500ms or 3m")
	}
	return nil
}

func (d Duration) textIfGiven() string {
	if d == 0 {
		return ""
	}
	return d.String()
}
