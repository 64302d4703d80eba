package invariant

import (
	"slices"

	"crib/lab/trace"
)

// Checker checks one run again and again, and reads each event only once. So the events that it gets must begin with
// those that it got before. Its zero value is ready for use.
type Checker struct {
	shares  map[string]share   // by node
	replays map[string]*replay // the same
}

// share is the events that bear on one node, of the first few of the run's.
type share struct {
	events []trace.Event
	of     int
}

// On is History.On.
func (c *Checker) On(all History, node, first string) History {
	if c.shares == nil {
		c.shares = map[string]share{}
	}
	before, count := c.shares[node], len(all.Events)
	all.Events = all.Events[before.of:]
	h := all.On(node, first)
	c.shares[node] = share{append(before.events, h.Events...), count}
	h.Events = slices.Clip(c.shares[node].events)
	return h
}

func (c *Checker) catchUp(ofEachNode []History) (replays []*replay) {
	if c.replays == nil {
		c.replays = map[string]*replay{}
	}
	for _, history := range ofEachNode {
		if c.replays[history.Node] == nil {
			c.replays[history.Node] = newReplay()
		}
		c.replays[history.Node].advance(history)
		replays = append(replays, c.replays[history.Node])
	}
	return replays
}
