package cri

import (
	"crypto/rand"
	"encoding/hex"
	"iter"
	"maps"
	"strings"

	"crib/internal/cause"
)

// index finds pods or containers by id, and keeps their names unique.
type index[T any] struct {
	noun  string
	items map[string]T
	names map[string]string // name to id; a name is reserved before its item is built and added
}

func newIndex[T any](noun string) index[T] {
	return index[T]{noun, map[string]T{}, map[string]string{}}
}

func newID() string {
	var id [32]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// isID reports whether newID could have made name.
func isID(name string) bool {
	id, err := hex.DecodeString(name)
	return err == nil && len(id) == 32
}

// reserve claims a name for id. Its error has containerd's wording, which is what people search for.
func (x *index[T]) reserve(name, id string) error {
	if owner, taken := x.names[name]; taken {
		return cause.Exists.Errorf("%s name %q is reserved for %q", x.noun, name, owner)
	}
	x.names[name] = id
	return nil
}

func (x *index[T]) remove(name, id string) {
	delete(x.items, id)
	if x.names[name] == id {
		delete(x.names, name)
	}
}

// find returns the item with this id, or the only one whose id has this prefix.
func (x *index[T]) find(prefix string) (found T, err error) {
	if prefix == "" {
		return found, cause.Invalid.Errorf("the request has no %s id", x.noun)
	}
	count := 0
	for item := range x.matching(prefix) {
		found = item
		count++
	}
	switch count {
	case 0:
		return found, cause.NotFound.Errorf("%s %q not found", x.noun, prefix)
	case 1:
		return found, nil
	}
	return found, cause.Invalid.Errorf("%d %ss have an id that starts with %q", count, x.noun, prefix)
}

// matching yields the items whose id starts with prefix.
func (x *index[T]) matching(prefix string) iter.Seq[T] {
	if prefix == "" {
		return maps.Values(x.items)
	}
	return func(yield func(T) bool) {
		if item, ok := x.items[prefix]; ok {
			yield(item)
			return
		}
		for id, item := range x.items {
			if strings.HasPrefix(id, prefix) && !yield(item) {
				return
			}
		}
	}
}

func hasLabels(labels, selector map[string]string) bool {
	for key, wanted := range selector {
		if value, ok := labels[key]; !ok || value != wanted {
			return false
		}
	}
	return true
}

// ignoreNotFound makes stop and remove safe to repeat.
func ignoreNotFound(err error) error {
	if cause.Of(err) == cause.NotFound {
		return nil
	}
	return err
}
