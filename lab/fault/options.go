package fault

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/lab/event"
	"crib/lab/jq"
	"crib/lab/trace"
)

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
var Options = slices.Concat(ownOptions, eventOptions())

// eventOptions are "do", and the values that an event takes.
func eventOptions() []Option {
	options := []Option{{
		Name:    "do",
		Usage:   "make this `event` happen at the call, such as power-cut; \"crib node do --help\" lists them",
		Choices: event.Names(),
		noun:    "event",
		set: func(r *Rule, v string) error {
			r.Do = event.Name(v)
			return nil
		},
	}}
	for _, p := range event.Params {
		option := Option{Name: string(p.Key), Usage: "with --do, " + p.Usage}
		option.set = func(r *Rule, v string) error { return p.Set(&r.Event, v) }
		if p.Key == event.Node {
			option.Usage = "hit the calls on the nodes that match this `pattern`, and not on the first"
			option.set = func(r *Rule, v string) error { return cmp.Or(checkPattern(v), p.Set(&r.Event, v)) }
		}
		if p.IsInteger {
			option.Type = Integer
		}
		options = append(options, option)
	}
	return options
}

var ownOptions = []Option{
	{
		Name:  "name",
		flag:  "as", // --name is the sandbox's
		Usage: "give the rule this `name`, which can stand for its id",
		set: func(r *Rule, v string) error {
			r.Name = v
			return CheckName(v)
		},
	},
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
		set:   func(r *Rule, v string) error { return r.Delay.SetPositive(v) },
	},
	{
		Name:  "hold",
		Usage: `make the call wait for "crib fault release"`,
		Type:  Boolean,
		set: func(r *Rule, v string) (err error) {
			r.Hold, err = strconv.ParseBool(v)
			return require(err == nil, "use true or false")
		},
	},
	{
		Name:  "after",
		Usage: "do the work first, and the rest before the reply",
		Type:  Boolean,
		set: func(r *Rule, v string) (err error) {
			r.After, err = strconv.ParseBool(v)
			return require(err == nil, "use true or false")
		},
	},
	{
		Name:  "edit",
		Usage: "change the reply, or each message, with this jq `filter`",
		Type:  Filter,
		set: func(r *Rule, v string) error {
			filter, err := jq.Compile(v)
			r.Edit = filter.String()
			return err
		},
	},
	{
		Name:  "drop",
		Usage: "lose a message of a streamed call",
		Type:  Boolean,
		set: func(r *Rule, v string) (err error) {
			r.Drop, err = strconv.ParseBool(v)
			return require(err == nil, "use true or false")
		},
	},
	{
		Name:  "each",
		Usage: "hit each message of a streamed call, and not its start",
		Type:  Boolean,
		set: func(r *Rule, v string) (err error) {
			r.Each, err = strconv.ParseBool(v)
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
		Type:  Size,
		Usage: "slow each direction of a session to this `size` a second, such as 64KiB",
		set: func(r *Rule, v string) (err error) {
			r.Throttle, err = parseSize(strings.TrimSuffix(v, "/s"))
			return err
		},
	},
	{
		Name:  "cut-after",
		Type:  Size,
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
		Name:  "image",
		Usage: "only for images, and their containers, that match this `pattern`",
		set: func(r *Rule, v string) error {
			r.Image = v
			return checkPattern(v)
		},
	},
	{
		Name:  "plugin",
		Usage: "only for the plugins of devices whose name matches this `pattern`",
		set: func(r *Rule, v string) error {
			r.Plugin = v
			return checkPattern(v)
		},
	},
	{
		Name:    "caller",
		Usage:   "only for calls from this `client`: kubelet, or crictl for all others",
		Choices: []string{trace.Kubelet, "crictl"},
		noun:    "caller",
		set: func(r *Rule, v string) error {
			r.Caller = v
			return nil
		},
	},
	{
		Name:  "skip",
		Usage: "spare this `number` of matches first",
		Type:  Integer,
		set: func(r *Rule, v string) (err error) {
			r.Skip, err = strconv.Atoi(v)
			return require(err == nil && r.Skip >= 0, "use a whole number that is not negative")
		},
	},
	{
		Name:  "times",
		Type:  Integer,
		Usage: "stop after this `number` of hits",
		set: func(r *Rule, v string) (err error) {
			r.Times, err = strconv.Atoi(v)
			return require(err == nil && r.Times > 0, "use a whole number above 0, or leave it out for no limit")
		},
	},
	{
		Name:  "rate",
		Type:  Number,
		Usage: "hit only this `fraction` of what matches, such as 0.3",
		set: func(r *Rule, v string) (err error) {
			r.Rate, err = strconv.ParseFloat(v, 64)
			return require(err == nil && r.Rate > 0 && r.Rate <= 1, "use a fraction above 0 and up to 1, such as 0.3")
		},
	},
	{
		Name:  "seed",
		Type:  Integer,
		Usage: "make --rate choose by this `number`, the same way in every run",
		set: func(r *Rule, v string) error {
			seed, err := strconv.ParseUint(v, 10, 64)
			r.Seed = &seed
			return require(err == nil, "use a whole number that is not negative")
		},
	},
}
