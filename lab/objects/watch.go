package objects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"crib/internal/cause"
)

// reconnectInterval is the pause before a broken watch is opened again.
const reconnectInterval = 250 * time.Millisecond

// Ref names one object or, without a Name, all of a kind. Without a Namespace, it covers every namespace.
type Ref struct {
	Kind, Namespace, Name string
	Fields                string // a field selector, such as spec.type=NodePort, in place of a Name
}

func (r Ref) String() string {
	if r.Name == "" {
		return r.Kind
	}
	return r.Kind + "/" + r.Name
}

// pathIn returns the address of the list that has the objects, with a query added.
func (r Ref) pathIn(kind resource, more url.Values) string {
	query := url.Values{}
	maps.Copy(query, more)
	if r.Name != "" {
		query.Set("fieldSelector", "metadata.name="+r.Name)
	} else if r.Fields != "" {
		query.Set("fieldSelector", r.Fields)
	}
	return kind.path(r.Namespace, "") + "?" + query.Encode()
}

// State returns what "kubectl get -o json" would print if these were the objects that match: the object, null
// if there is none, or for a Ref without a name {"items": [...]}.
func (r Ref) State(items []json.RawMessage) json.RawMessage {
	switch {
	case r.Name == "":
		return Join(`{"items":[`, items, "]}")
	case len(items) == 0:
		return json.RawMessage("null")
	}
	return items[0]
}

// Join puts commas between values that are known to be JSON. json.Marshal would check each of them again.
func Join(before string, values []json.RawMessage, after string) json.RawMessage {
	size := len(before) + len(values) + len(after)
	for _, value := range values {
		size += len(value)
	}
	joined := append(make([]byte, 0, size), before...)
	for i, value := range values {
		if i > 0 {
			joined = append(joined, ',')
		}
		joined = append(joined, value...)
	}
	return append(joined, after...)
}

type list struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Items []json.RawMessage `json:"items"`
}

// Watch yields the State of ref, at once and after each change, until ctx ends. When it loses the
// server it yields an error, and goes on. An error of kind NotFound is the last: there is no such kind.
func (c *Client) Watch(ctx context.Context, ref Ref) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		for all, err := range c.snapshots(ctx, ref) {
			var state json.RawMessage
			if err == nil {
				state = ref.State(all.items())
			}
			if !yield(state, err) {
				return
			}
		}
	}
}

// versioned is an object with its resource version, so that it need not be decoded again for that.
type versioned struct {
	json    json.RawMessage
	version string
}

// snapshot is all the objects of a Ref, in order of namespace and name.
type snapshot []versioned

func (s snapshot) items() []json.RawMessage {
	items := make([]json.RawMessage, len(s))
	for i, object := range s {
		items[i] = object.json
	}
	return items
}

func (c *Client) snapshots(ctx context.Context, ref Ref) iter.Seq2[snapshot, error] {
	return func(yield func(snapshot, error) bool) {
		w := watcher{known: map[string]versioned{}}
		w.changed = func([]Change) bool { return yield(inOrder(w.known), nil) }
		c.follow(ctx, ref, w, func(err error) bool { return yield(nil, err) })
	}
}

// Change is one object before and after. Old is nil for a new object, and New for a deleted one.
type Change struct {
	Old, New json.RawMessage
	// Initial marks an object that existed before the watch began.
	Initial bool
}

// Changes yields each change to the objects of ref, until ctx ends.
// After it has lost the server, it yields what it missed.
func (c *Client) Changes(ctx context.Context, ref Ref) iter.Seq[[]Change] {
	return func(yield func([]Change) bool) {
		first := true
		w := watcher{known: map[string]versioned{}, changed: func(changes []Change) bool {
			for i := range changes {
				changes[i].Initial = first
			}
			first = false
			return yield(changes)
		}}
		c.follow(ctx, ref, w, func(error) bool { return true })
	}
}

// A watcher keeps the objects that match. It calls changed after each list and each change, until that returns false.
type watcher struct {
	known   map[string]versioned
	changed func([]Change) bool
}

func (c *Client) follow(ctx context.Context, ref Ref, w watcher, failed func(error) bool) {
	for {
		err := c.listAndWatch(ctx, ref, w)
		if err == nil || ctx.Err() != nil || !failed(err) || errors.Is(err, cause.NotFound) {
			return
		}
		time.Sleep(reconnectInterval)
	}
}

// listAndWatch returns nil once the watcher has had enough.
func (c *Client) listAndWatch(ctx context.Context, ref Ref, w watcher) error {
	r, err := c.resourceNamed(ctx, ref.Kind)
	if err != nil {
		return err
	}
	first, err := Get[list](ctx, c, ref.pathIn(r, nil))
	if err != nil {
		return err
	}
	query := url.Values{"watch": {"true"}, "resourceVersion": {first.Metadata.ResourceVersion}}
	stream, err := c.do(ctx, http.MethodGet, ref.pathIn(r, query), http.Header{}, nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	changes := w.replace(r, first.Items)
	for events := json.NewDecoder(stream); w.changed(changes); {
		var event struct {
			Type   string          `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if err := events.Decode(&event); err != nil {
			return cause.Unavailable.Errorf("watch %s: %w", ref, err)
		}
		switch key, version := identify(event.Object); event.Type {
		case "ERROR":
			return cause.Unavailable.Errorf("watch %s: %s", ref, event.Object)
		case "DELETED":
			changes = []Change{w.set(key, versioned{})}
		default:
			changes = []Change{w.set(key, versioned{event.Object, version})}
		}
	}
	return nil
}

// replace makes the known objects those of a list.
func (w watcher) replace(r resource, items []json.RawMessage) (changes []Change) {
	gone := maps.Clone(w.known)
	for _, item := range items {
		key, version := identify(item)
		delete(gone, key)
		if old, isKnown := w.known[key]; isKnown && old.version == version {
			continue
		}
		// A list's items lack the two fields, which those of a watch have.
		typed := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,%s`, r.apiVersion(), r.ResponseKind.Kind, item[1:])
		changes = append(changes, w.set(key, versioned{typed, version}))
	}
	for key := range gone {
		changes = append(changes, w.set(key, versioned{}))
	}
	return changes
}

// set with a zero object deletes.
func (w watcher) set(key string, object versioned) Change {
	change := Change{Old: w.known[key].json, New: object.json}
	w.known[key] = object
	if object.json == nil {
		delete(w.known, key)
	}
	return change
}

func identify(object json.RawMessage) (key, version string) {
	m := HeaderOf(object).Metadata
	return m.Namespace + "/" + m.Name, m.ResourceVersion
}

func keyOf(object json.RawMessage) string {
	key, _ := identify(object)
	return key
}

func inOrder[T any](items map[string]T) (sorted []T) {
	for _, key := range slices.Sorted(maps.Keys(items)) {
		sorted = append(sorted, items[key])
	}
	return sorted
}
