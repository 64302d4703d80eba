package objects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Mirror is Watch for objects of a known type. It yields them all, in order of namespace and name, and decodes
// only those that have changed. So the caller may keep the objects, but must not change them.
func Mirror[T any](ctx context.Context, c *Client, ref Ref) iter.Seq2[[]*T, error] {
	return func(yield func([]*T, error) bool) {
		decoded := map[string]*T{}
		w := watcher{known: map[string]versioned{}, changed: func(changes []Change) bool {
			for _, change := range changes {
				if change.New == nil {
					delete(decoded, keyOf(change.Old))
					continue
				}
				object := new(T)
				if err := json.Unmarshal(change.New, object); err == nil {
					decoded[keyOf(change.New)] = object
				} else if !yield(nil, fmt.Errorf("read %s %s: %w", ref.Kind, keyOf(change.New), err)) {
					return false
				}
			}
			return yield(inOrder(decoded), nil)
		}}
		c.follow(ctx, ref, w, func(err error) bool { return yield(nil, err) })
	}
}

// Await returns once an object of ref meets a condition. It outlasts a loss of the server.
func Await[T any](ctx context.Context, c *Client, ref Ref, met func(*T) bool) error {
	var failure error
	for all, err := range Mirror[T](ctx, c, ref) {
		if failure = err; slices.ContainsFunc(all, met) {
			return nil
		}
	}
	return errors.Join(ctx.Err(), failure)
}
