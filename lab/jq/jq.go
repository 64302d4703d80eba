// Package jq runs the jq filters that users write, within bounds of time and memory.
// A filter sees its input and nothing else: no file, and an empty environment.
//
// A filter runs in a child process, because a goroutine cannot be bounded: one step of gojq may allocate gigabytes or
// compare two values for years, and Go cannot recover from running out of memory or stack.
//
// Read jq.go first, then session.go and child.go.
package jq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
	"unicode"

	"github.com/itchyny/gojq"

	"crib/internal/cause"
	"crib/internal/lazy"
)

// The bounds of a filter. The time is CPU time, so a busy host does not make a filter fail.
const (
	maxText       = 16 << 10
	maxCPUSeconds = 2
	maxMemory     = 512 << 20
	maxOutput     = 16 << 20
)

// Filter is a jq program that compiles.
type Filter struct{ text string }

// Compile refuses a filter with bad syntax, or with a function or a variable that does not exist.
func Compile(text string) (Filter, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "":
		return Filter{}, cause.Invalid.Errorf("the filter is empty")
	case len(text) > maxText:
		return Filter{}, cause.Invalid.Errorf("the filter is longer than %d KiB", maxText>>10)
	}
	query, err := gojq.Parse(text)
	if err != nil {
		return Filter{}, cause.Invalid.Errorf("%s", explainSyntax(text, err))
	}
	if _, err := gojq.Compile(query); err != nil {
		return Filter{}, cause.Invalid.Errorf("%s", printable(err.Error()))
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		text = query.String()
	}
	return Filter{text}, nil
}

// String is the filter on one line.
func (f Filter) String() string { return f.text }

var mentionsNow = lazy.Regexp(`(^|[^.\w$"])now\b`)

// At returns the filter with that time as its "now", and whether it may ask. Its own process is not on a node's clock.
func (f Filter) At(now time.Time) (_ Filter, readsClock bool) {
	if !mentionsNow().MatchString(f.text) {
		return f, false
	}
	return Filter{fmt.Sprintf("def now: %.3f; %s", float64(now.UnixMilli())/1000, f.text)}, true
}

// Run returns each value that the filter gives for input, which is one JSON value.
func (f Filter) Run(ctx context.Context, input json.RawMessage) ([]json.RawMessage, error) {
	var s Session
	defer s.Close()
	return s.Run(ctx, f, Input{Parts: []json.RawMessage{input}, Whole: ".[0]"})
}

// explainExit gives an error of kind Invalid if the filter failed on this input, and Exhausted if it passed a bound.
func explainExit(err error, stderr string) error {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return fmt.Errorf("run the filter: %w", err)
	}
	switch exit.ExitCode() {
	case exitFailed:
		return cause.Invalid.Errorf("the filter failed: %s", stderr)
	case exitTooMuchOutput:
		return cause.Exhausted.Errorf("the filter gave more than %d MiB", maxOutput>>20)
	case exitFatal:
		return cause.Exhausted.Errorf("the filter needs more than %d MiB of memory", maxMemory>>20)
	}
	// The kernel enforces the limit by a coarser clock than it reports.
	if used := exit.UserTime() + exit.SystemTime(); used.Seconds() > maxCPUSeconds/2 {
		return cause.Exhausted.Errorf("the filter ran for more than %d s", maxCPUSeconds)
	}
	return fmt.Errorf("run the filter: %w: %s", err, printable(stderr))
}
