package fault

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/lab/trace"
	"crib/stream"
)

// The calls of "crib fault". Release and Clear take Refs, or none for all rules.
// Add and Apply need a new name when Rule gets a field, which an older node would ignore.
const (
	Add     rpc.Call[Rule, State]       = "AddRule"
	Apply   rpc.Call[[]Rule, int]       = "ApplyRules" // replaces all rules, and returns how many there were
	List    rpc.Call[rpc.None, []State] = "FaultList"
	Release rpc.Call[[]Ref, int]        = "ReleaseFaults" // returns how many held calls it released, and fails for none
	Clear   rpc.Call[[]Ref, int]        = "ClearFaults"   // returns how many rules are gone
)

// Ref is a rule's name, or its id.
type Ref string

// Ref returns the rule's id as one.
func (s State) Ref() Ref { return Ref(strconv.Itoa(s.ID)) }

func (s State) is(ref Ref) bool {
	return ref == s.Ref() || ref != "" && string(ref) == s.Name
}

// AddUpset adds a rule that "crib explore" has put into a user's scenario. It must not disturb the scenario's own
// rules, so it gets an id from a separate range, and a call for all rules, such as Clear, skips it.
const AddUpset rpc.Call[Rule, State] = "FaultAddUpset"

// ListUpsets is List for the rules from AddUpset.
const ListUpsets rpc.Call[rpc.None, []State] = "FaultListUpsets"

// FirstUpsetID is the id of the first rule from AddUpset. The others count up from it.
const FirstUpsetID = maxRules + 1

// activeFlag is set while some rule could hit a call or start an action, or a dying process could make a call.
const activeFlag trace.Flag = "faults"

const maxRules = 1000

var errTooMany = cause.Exhausted.Errorf("a sandbox takes at most %d fault rules", maxRules)

// State is a rule, and what it has done.
type State struct {
	ID int `json:"id"`
	Rule
	Hits    int `json:"hits"`
	Skipped int `json:"skipped,omitempty"`
	Waiting int `json:"waiting"` // calls that are held or delayed now
	// Problem is the latest failure of the rule's own edit or action.
	Problem string `json:"problem,omitempty"`
}

// Spent reports whether the rule has reached its limit of Times hits.
func (s State) Spent() bool { return s.Times > 0 && s.Hits >= s.Times }

// Rules are a sandbox's faults. They are in the node, so they outlive the server and a reboot.
type Rules struct {
	// Resolve returns the pattern for the names of a rule's nodes. It refuses a rule that cannot work there.
	Resolve func(context.Context, Rule) (nodes string, _ error)

	trace *trace.Hub
	act   Act

	mu      sync.Mutex
	entries []*entry
	lastID  int
	upsets  int               // how many have been added
	changed chan struct{}     // closed and replaced when a rule takes effect, fails or is removed
	dying   map[string]*dying // by node
}

type entry struct {
	State
	nodes  string     // from Resolve
	random *rand.Rand // nil without a rate
	// waiters has a channel for each waiting call, which wake closes.
	waiters map[chan struct{}]bool
	effects int // the hits that have reached Rule.takesEffectAt, which Wait counts
	removed bool
	isUpset bool
}

// NewRules returns an empty set of rules, which publishes each hit to hub.
func NewRules(hub *trace.Hub, act Act) *Rules {
	return &Rules{
		Resolve: func(_ context.Context, rule Rule) (string, error) { return rule.Node, nil },
		trace:   hub, act: act, changed: make(chan struct{}), dying: map[string]*dying{},
	}
}

// Handle serves the calls of the commands and of the server.
func (r *Rules) Handle(mux *http.ServeMux) {
	Add.Handle(mux, r.add)
	Apply.Handle(mux, r.apply)
	AddUpset.Handle(mux, r.addUpset)
	List.Handle(mux, r.list)
	ListUpsets.Handle(mux, func(context.Context, rpc.None) ([]State, error) { return r.states(true), nil })
	Release.Handle(mux, r.release)
	Clear.Handle(mux, r.clear)
	Wait.Handle(mux, r.wait)
	applyBefore.Handle(mux, r.applyBefore)
	applyAfter.Handle(mux, r.applyAfter)
	reportEdit.Handle(mux, r.reportEdit)
	AskForSession.Handle(mux, func(ctx context.Context, transport string) (stream.Interference, error) {
		return r.ForSession(trace.ScopeOf(ctx), transport), nil
	})
}

func (r *Rules) add(ctx context.Context, rule Rule) (State, error) {
	nodes, err := r.Resolve(ctx, rule)
	if err != nil {
		return State{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.entries) >= maxRules {
		return State{}, errTooMany
	}
	if slices.ContainsFunc(r.entries, func(e *entry) bool { return e.is(Ref(rule.Name)) }) {
		return State{}, cause.WrongState.Errorf("there is a fault named %s already; clear it first", rule.Name)
	}
	defer r.updateFlagLocked()
	return r.addLocked(rule, nodes, r.nextIDLocked()).State, nil
}

func (r *Rules) addUpset(ctx context.Context, rule Rule) (State, error) {
	nodes, err := r.Resolve(ctx, rule)
	if err != nil {
		return State{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.entries) >= maxRules || r.lastID >= FirstUpsetID {
		return State{}, errTooMany
	}
	defer r.updateFlagLocked()
	e := r.addLocked(rule, nodes, FirstUpsetID+r.upsets)
	e.isUpset = true
	r.upsets++
	return e.State, nil
}

func (r *Rules) nextIDLocked() int {
	r.lastID++
	if r.lastID == FirstUpsetID {
		r.lastID += r.upsets
	}
	return r.lastID
}

func (r *Rules) apply(ctx context.Context, rules []Rule) (_ int, err error) {
	if len(rules) > maxRules {
		return 0, errTooMany
	}
	nodes := make([]string, len(rules))
	for i, rule := range rules {
		if nodes[i], err = r.Resolve(ctx, rule); err != nil {
			return 0, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.updateFlagLocked()
	all, _ := r.selectLocked(nil) // only a Ref can be wrong
	replaced := r.removeLocked(all)
	for i, rule := range rules {
		r.addLocked(rule, nodes[i], r.nextIDLocked())
	}
	return replaced, nil
}

func (r *Rules) addLocked(rule Rule, nodes string, id int) *entry {
	e := &entry{State: State{ID: id, Rule: rule}, nodes: nodes, waiters: map[chan struct{}]bool{}}
	if e.Rate > 0 {
		if e.Seed == nil { // "crib fault list" shows it, so that the run can be repeated
			e.Seed = new(uint64(rand.Uint32()))
		}
		e.random = rand.New(rand.NewPCG(*e.Seed, 0))
	}
	r.entries = append(r.entries, e)
	return e
}

func (r *Rules) list(context.Context, rpc.None) ([]State, error) { return r.states(false), nil }

func (r *Rules) states(ofUpsets bool) []State {
	r.mu.Lock()
	defer r.mu.Unlock()
	states := []State{} // and not null, in JSON
	for _, e := range r.entries {
		if state := e.State; e.isUpset == ofUpsets {
			state.Waiting = len(e.waiters)
			states = append(states, state)
		}
	}
	return states
}

func (r *Rules) release(_ context.Context, refs []Ref) (calls int, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	selected, err := r.selectLocked(refs)
	for _, e := range selected {
		if e.Hold {
			calls += e.wake()
		}
	}
	if err == nil && calls == 0 {
		err = cause.WrongState.Errorf("no call is held")
	}
	return calls, err
}

func (r *Rules) clear(_ context.Context, refs []Ref) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.updateFlagLocked()
	selected, err := r.selectLocked(refs)
	return r.removeLocked(selected), err
}

func (r *Rules) removeLocked(selected []*entry) int {
	for _, e := range selected {
		e.removed = true
		e.wake()
	}
	r.announceLocked()
	r.entries = slices.DeleteFunc(r.entries, func(e *entry) bool { return slices.Contains(selected, e) })
	return len(selected)
}

// selectLocked returns the rules that refs name. With no refs, it returns all but those from AddUpset. An unknown ref
// is an error.
func (r *Rules) selectLocked(refs []Ref) ([]*entry, error) {
	for _, ref := range refs {
		if !slices.ContainsFunc(r.entries, func(e *entry) bool { return e.is(ref) }) {
			return nil, cause.NotFound.Errorf("there is no fault %.70s; see \"crib fault list\"", ref)
		}
	}
	unwanted := func(e *entry) bool { return (len(refs) > 0 || e.isUpset) && !slices.ContainsFunc(refs, e.is) }
	return slices.DeleteFunc(slices.Clone(r.entries), unwanted), nil
}

func (r *Rules) findLocked(id int) *entry {
	if i := slices.IndexFunc(r.entries, func(e *entry) bool { return e.ID == id }); i >= 0 {
		return r.entries[i]
	}
	return nil
}

func (r *Rules) updateFlagLocked() {
	// A rule with an action stays live after its last hit, since the action may still be delayed, and calls must be
	// held when it starts.
	live := func(e *entry) bool { return e.Do != "" || e.onCall() && !e.Spent() }
	isActive := slices.ContainsFunc(r.entries, live)
	for _, on := range r.dying {
		isActive = isActive || on.kubelet.pid != 0 || on.server.pid != 0
	}
	r.trace.Flags.Set(activeFlag, isActive)
}

// tryHit reports whether the rule hits a call, a message or a session, and counts it if so.
func (e *entry) tryHit(scope trace.Scope) bool {
	if !e.matches(scope) || e.nodes != scope.Node && !glob(e.nodes, scope.Node) || e.Spent() {
		return false
	}
	if e.Skipped < e.Skip {
		e.Skipped++
		return false
	}
	if e.random != nil && e.random.Float64() >= e.Rate {
		return false
	}
	e.Hits++
	return true
}

func (e *entry) wake() (calls int) {
	for waiter := range e.waiters {
		close(waiter)
		calls++
	}
	clear(e.waiters)
	return calls
}
