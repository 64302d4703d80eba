package objects

import (
	"context"
	"encoding/json"
	"iter"
	"slices"
	"time"
)

// Seen is the objects of a Ref, as they were at AsOf or later. The caller must not change them.
type Seen struct {
	Items []json.RawMessage
	AsOf  time.Time
}

// Confirmed is Watch for a caller who must know that no news means no change. A watch is just as silent when
// the server hangs, or has lost etcd. So for each value from again, Confirmed lists the objects, and yields with a
// later AsOf once the watch has come as far as that list. No change is left out, and none comes out of order.
func (c *Client) Confirmed(ctx context.Context, ref Ref, again <-chan struct{}) iter.Seq2[Seen, error] {
	return func(yield func(Seen, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		asOf, states := time.Now(), c.watchInBackground(ctx, ref)
		var latest snapshot
		var isWatching bool
		var ahead *listing // which the watch has yet to reach
		for {
			var asked <-chan struct{}
			if isWatching && ahead == nil {
				asked = again
			}
			var err error
			select {
			case next, ok := <-states:
				if !ok {
					return
				}
				if latest, isWatching, err = next.state, next.err == nil, next.err; err != nil {
					ahead = nil // the next watch starts from a list of its own, which may be past this one
				}
			case <-asked:
				if ahead, err = c.listVersions(ctx, ref); err == nil && !ahead.matches(latest) {
					continue
				}
			}
			if ahead != nil && ahead.matches(latest) {
				asOf, ahead = ahead.asOf, nil
			}
			if ctx.Err() != nil || !yield(Seen{latest.items(), asOf}, err) {
				return
			}
		}
	}
}

type watched struct {
	state snapshot
	err   error
}

func (c *Client) watchInBackground(ctx context.Context, ref Ref) <-chan watched {
	states := make(chan watched)
	go func() {
		defer close(states)
		for state, err := range c.snapshots(ctx, ref) {
			select {
			case states <- watched{state, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return states
}

// listing has the resource version of each object, as the server had them at asOf or later.
type listing struct {
	versions []string // sorted
	asOf     time.Time
}

// onlyMetadata asks for a list without specs and statuses, if the server can make one.
const onlyMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

func (c *Client) listVersions(ctx context.Context, ref Ref) (*listing, error) {
	l := &listing{asOf: time.Now()}
	r, err := c.resourceNamed(ctx, ref.Kind)
	if err != nil {
		return nil, err
	}
	all, err := get[struct{ Items []Header }](ctx, c, ref.pathIn(r, nil), onlyMetadata)
	if err != nil {
		return nil, err
	}
	for _, item := range all.Items {
		l.versions = append(l.versions, item.Metadata.ResourceVersion)
	}
	slices.Sort(l.versions)
	return l, nil
}

func (l *listing) matches(s snapshot) bool {
	var versions []string
	for _, object := range s {
		versions = append(versions, object.version)
	}
	slices.Sort(versions)
	return slices.Equal(l.versions, versions)
}
