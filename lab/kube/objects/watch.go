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

// State returns what "kubectl get -o json" would print if these were the objects that match: the object, null
// if there is none, or for a Ref without a name {"items": [...]}.
func (r Ref) State(items []json.RawMessage) json.RawMessage {
	switch {
	case r.Name == "":
		list, _ := json.Marshal(list{Items: append([]json.RawMessage{}, items...)}) // each item was decoded from JSON
		return list
	case len(items) == 0:
		return json.RawMessage("null")
	}
	return items[0]
}

type list struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata,omitzero"`
	Items []json.RawMessage `json:"items"`
}

// Watch yields the State of ref, at once and after each change, until ctx ends. When it loses the
// server it yields an error, and goes on. An error of kind NotFound is the last: there is no such kind.
func (c *Client) Watch(ctx context.Context, ref Ref) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		for {
			err := c.listAndWatch(ctx, ref, func(state json.RawMessage) bool { return yield(state, nil) })
			if err == nil || ctx.Err() != nil || !yield(nil, err) || errors.Is(err, cause.NotFound) {
				return
			}
			time.Sleep(reconnectInterval)
		}
	}
}

// listAndWatch returns nil once yield has had enough.
func (c *Client) listAndWatch(ctx context.Context, ref Ref, yield func(json.RawMessage) bool) error {
	r, err := c.resourceNamed(ctx, ref.Kind)
	if err != nil {
		return err
	}
	path, query := r.path(ref.Namespace, "")+"?", url.Values{}
	if ref.Name != "" {
		query.Set("fieldSelector", "metadata.name="+ref.Name)
	} else if ref.Fields != "" {
		query.Set("fieldSelector", ref.Fields)
	}
	first, err := get[list](ctx, c, path+query.Encode(), "application/json")
	if err != nil {
		return err
	}
	items := map[string]json.RawMessage{}
	for _, item := range first.Items {
		// A list's items lack the two fields, which those of a watch have.
		typed := fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,%s`, r.apiVersion(), r.ResponseKind.Kind, item[1:])
		items[keyOf(item)] = typed
	}

	query.Set("watch", "true")
	query.Set("resourceVersion", first.Metadata.ResourceVersion)
	stream, err := c.do(ctx, http.MethodGet, path+query.Encode(), http.Header{}, nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); yield(ref.State(inOrder(items))); {
		var event struct {
			Type   string          `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if err := events.Decode(&event); err != nil {
			return cause.Unavailable.Errorf("watch %s: %w", ref, err)
		}
		switch event.Type {
		case "ERROR":
			return cause.Unavailable.Errorf("watch %s: %s", ref, event.Object)
		case "DELETED":
			delete(items, keyOf(event.Object))
		default:
			items[keyOf(event.Object)] = event.Object
		}
	}
	return nil
}

func keyOf(object json.RawMessage) string {
	h := HeaderOf(object)
	return h.Metadata.Namespace + "/" + h.Metadata.Name
}

func inOrder(items map[string]json.RawMessage) (sorted []json.RawMessage) {
	for _, key := range slices.Sorted(maps.Keys(items)) {
		sorted = append(sorted, items[key])
	}
	return sorted
}
