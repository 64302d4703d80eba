//go:build e2e

package differential

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/status"
)

// A sequence is the calls that follow from one seed.
type sequence struct {
	t        *testing.T
	runtimes []*side // crib, then containerd
	known    table
	report   func(string)    // gets each difference that the table lacks
	reported map[string]bool // so that each kind of difference is reported once
	counts   tally

	seed       uint64
	random     *rand.Rand
	pods       []*pod       // the latest, some of them removed
	containers []*container // the same
	diverged   []*container // to be removed, or every later call about them would differ too
	serial     int
	history    []step
}

// A step is a line of the history.
type step struct {
	pod    *pod // may be nil
	global bool // it concerns every pod
	text   string
}

// run makes that many calls.
func (s *sequence) run(seed uint64, calls int) {
	s.seed, s.random = seed, rand.New(rand.NewPCG(seed, 0))
	for len(s.history) < calls {
		s.nextCall()
		for len(s.diverged) > 0 {
			c := s.diverged[0]
			s.diverged = s.diverged[1:]
			s.discardContainer(c)
			s.comparePod(c.pod)
		}
	}
	for _, p := range s.pods {
		s.discardPod(p)
	}
	s.observe("PullImage", subject{}, func(r *side) (facts, error) { return r.pull(removableImage) })
}

// facts are what one runtime shows, by name.
type facts map[string]string

// A subject is what a call is about. The zero value is the whole runtime.
type subject struct {
	pod    *pod
	name   string
	traits []string
}

// both asks the two runtimes at once.
func (s *sequence) both(ask func(*side) (facts, error)) (seen [2]facts, errs [2]error) {
	var asking sync.WaitGroup
	for i, r := range s.runtimes {
		asking.Go(func() { seen[i], errs[i] = ask(r) })
	}
	asking.Wait()
	return seen, errs
}

// call sends one call of the sequence to both runtimes, and compares the replies.
// It reports whether crib's succeeded, and whether containerd's did the same.
func (s *sequence) call(method string, about subject, send func(*side) (facts, error)) (ok, agreed bool) {
	seen, errs := s.both(send)
	text := strings.TrimSpace(fmt.Sprint(len(s.history)+1, " ", method, " ", about.name))
	s.history = append(s.history, step{about.pod, slices.Contains([]string{restart, powerCut, "RemoveImage", "PullImage"}, method), text + ": " + outcome(errs[0])})
	s.counts.add(method, errs[0] == nil)
	return errs[0] == nil, s.compare(method, about, seen, errs)
}

// observe compares what the runtimes show after a call. It does not count as a call of the sequence.
func (s *sequence) observe(what string, about subject, ask func(*side) (facts, error)) {
	seen, errs := s.both(ask)
	s.compare(what, about, seen, errs)
}

func outcome(err error) string {
	if err != nil {
		return "fails: " + status.Convert(err).Message()
	}
	return "succeeds"
}

// compare reports whether both succeeded or both failed.
func (s *sequence) compare(what string, about subject, seen [2]facts, errs [2]error) bool {
	for i, err := range errs {
		if isHang(err) {
			s.t.Fatalf("%s: %s did not answer: %v\n%s", what, s.runtimes[i].name, err, s.howToRepeat(about))
		}
	}
	if errs[0] != nil && errs[1] != nil { // each has its own words and codes
		return true
	}
	if errs[0] != nil || errs[1] != nil {
		s.check(difference{what, outcome(errs[0]), outcome(errs[1])}, about)
		return false
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(seen[0])), maps.Keys(seen[1]))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		s.check(difference{name, seen[0].value(name), seen[1].value(name)}, about)
	}
	return true
}

func (f facts) value(name string) string {
	if value, ok := f[name]; ok {
		return value
	}
	return "none"
}

// numbers matches the ids and counts by which two reports of one difference vary.
var numbers = regexp.MustCompile(`[0-9a-f]{13,}|\d+`)

func (s *sequence) check(d difference, about subject) {
	if d.crib == d.peer || s.known.explains(d, about.traits) {
		return
	}
	kind := numbers.ReplaceAllString(fmt.Sprint(d), "")
	if s.reported[kind] {
		return
	}
	s.reported[kind] = true
	s.report(fmt.Sprintf("%s\n\tcrib: %s\n\tcontainerd: %s\n\ttraits: %s\n%s",
		d.fact, d.crib, d.peer, strings.Join(about.traits, ", "), s.howToRepeat(about)))
}

// howToRepeat gives the seed, and the calls so far that could have touched the subject.
func (s *sequence) howToRepeat(about subject) string {
	lines := []string{fmt.Sprintf("to repeat: scripts/test differential %d %d", sequenceLength, s.seed)}
	for i, step := range s.history {
		touches := about.pod == nil || step.pod == about.pod || step.global
		if touches || i == len(s.history)-1 {
			lines = append(lines, "\t"+step.text)
		}
	}
	return strings.Join(lines, "\n")
}

// tally counts the calls of each method. It shows whether a run got anywhere.
type tally map[string]count

type count struct{ succeeded, made int }

func (c count) String() string { return fmt.Sprint(c.succeeded, "/", c.made) }

func (t tally) add(method string, ok bool) {
	c := t[method]
	c.made++
	if ok {
		c.succeeded++
	}
	t[method] = c
}
