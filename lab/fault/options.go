package fault

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/usertext"
)

// Option is both a flag of "crib fault add" and a key of the file.
type Option struct {
	Name, Usage string
	Switch      bool     // the flag takes no value
	Choices     []string // all valid values, if they are few
	noun        string   // what an error calls one of the Choices
	set         func(r *Rule, value string) error
}

// maxText keeps a message well within what clients accept in gRPC's trailers.
const maxText = 1024

// Set reads the option's value into the rule.
func (o Option) Set(r *Rule, value string) error {
	switch {
	case value == "":
		return errors.New("the value is missing")
	case len(value) > maxText:
		return fmt.Errorf("the value is longer than %d bytes", maxText)
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		return errors.New("the value must be one line of text")
	case o.Choices != nil:
		if err := usertext.CheckName(o.noun, value, o.Choices); err != nil {
			return err
		}
	}
	return o.set(r, value)
}

var (
	errorCodes = func() map[string]codes.Code {
		all := map[string]codes.Code{}
		for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
			all[code.String()] = code
		}
		return all
	}()
	conditions = map[string]string{"runtime": cri.RuntimeReady, "network": cri.NetworkReady}
)

// Options are all the settings of a rule besides its method. They refuse a zero, because
// a zero in a Rule means "not given": "--times 0" would otherwise mean "always".
var Options = []Option{
	{
		Name:    "error",
		Usage:   "fail with this gRPC `code`, such as Unavailable",
		Choices: sortedKeys(errorCodes),
		noun:    "gRPC error code",
		set: func(r *Rule, v string) error {
			r.Error = v
			return nil
		},
	},
	{
		Name:  "message",
		Usage: "the `text` that goes with --error, --not-ready or --refuse",
		set: func(r *Rule, v string) error {
			r.Message = v
			return nil
		},
	},
	{
		Name:  "delay",
		Usage: "make the call wait for this `duration`",
		set: func(r *Rule, v string) error {
			err := r.Delay.UnmarshalText([]byte(v))
			return require(err == nil && r.Delay > 0, "use a time above 0 with a unit, such as 500ms or 3m")
		},
	},
	{
		Name:   "hold",
		Usage:  `make the call wait for "crib fault release"`,
		Switch: true,
		set: func(r *Rule, v string) (err error) {
			r.Hold, err = strconv.ParseBool(v)
			return require(err == nil, "use true or false")
		},
	},
	{
		Name:   "after",
		Usage:  "do the work first, then delay, hold or lose the reply",
		Switch: true,
		set: func(r *Rule, v string) (err error) {
			r.After, err = strconv.ParseBool(v)
			return require(err == nil, "use true or false")
		},
	},
	{
		Name:    "not-ready",
		Usage:   "make Status report this `part` as not ready: runtime or network",
		Choices: sortedKeys(conditions),
		noun:    "condition",
		set: func(r *Rule, v string) error {
			r.NotReady = v
			return nil
		},
	},
	{
		Name:    "refuse",
		Usage:   "refuse sessions on this `transport`: spdy or websocket",
		Choices: []string{"spdy", "websocket"},
		noun:    "transport",
		set: func(r *Rule, v string) error {
			r.Refuse = v
			return nil
		},
	},
	{
		Name:  "throttle",
		Usage: "slow each direction of a session to this `size` a second, such as 64KiB",
		set: func(r *Rule, v string) (err error) {
			r.Throttle, err = parseSize(strings.TrimSuffix(v, "/s"))
			return err
		},
	},
	{
		Name:  "cut-after",
		Usage: "break a session's connection once this `size` has passed, such as 1MB",
		set: func(r *Rule, v string) (err error) {
			r.CutAfter, err = parseSize(v)
			return err
		},
	},
	{
		Name:  "pod",
		Usage: "only for pods that match this `pattern`: a glob for the name, or the start of an id",
		set: func(r *Rule, v string) error {
			r.Pod = v
			return checkPattern(v)
		},
	},
	{
		Name:  "container",
		Usage: "only for containers that match this `pattern`",
		set: func(r *Rule, v string) error {
			r.Container = v
			return checkPattern(v)
		},
	},
	{
		Name:  "times",
		Usage: "stop after this `number` of hits",
		set: func(r *Rule, v string) (err error) {
			r.Times, err = strconv.Atoi(v)
			return require(err == nil && r.Times > 0, "use a whole number above 0, or leave it out for no limit")
		},
	},
	{
		Name:  "rate",
		Usage: "hit only this `fraction` of what matches, such as 0.3",
		set: func(r *Rule, v string) (err error) {
			r.Rate, err = strconv.ParseFloat(v, 64)
			return require(err == nil && r.Rate > 0 && r.Rate <= 1, "use a fraction above 0 and up to 1, such as 0.3")
		},
	},
	{
		Name:  "seed",
		Usage: "make --rate choose by this `number`, the same way in every run",
		set: func(r *Rule, v string) error {
			seed, err := strconv.ParseUint(v, 10, 64)
			r.Seed = &seed
			return require(err == nil, "use a whole number that is not negative")
		},
	},
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// require returns advice as an error, unless valid.
func require(valid bool, advice string) error {
	if valid {
		return nil
	}
	return errors.New(advice)
}

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	hasComma := strings.Contains(text, ",") // ParseBytes drops commas, so it would read 1,5MB as 15MB
	valid := err == nil && size > 0 && size <= math.MaxInt64 && !hasComma
	return int64(size), require(valid, "use a size above 0, such as 4096, 64KiB or 1.5MB")
}

func checkPattern(pattern string) error {
	if strings.Contains(pattern, ",") || strings.ContainsFunc(pattern, unicode.IsSpace) {
		return errors.New("use one pattern, without commas or spaces, and a rule for each")
	}
	_, err := path.Match(pattern, "")
	return err
}
