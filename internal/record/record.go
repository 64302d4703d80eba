// Package record stores the facts about a pod or container as versioned JSON files.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// Version is the format that this release writes, and the newest that it reads.
const Version = 1

// ErrNewer marks a file from a later release, which must be left as it is.
var ErrNewer = errors.New("a newer crib wrote it; upgrade crib, or use another --name")

// ErrTorn marks a file that a power cut left empty or cut short.
var ErrTorn = errors.New("the file is incomplete")

type envelope[T any] struct {
	Version int `json:"version"`
	Record  T   `json:"record"`
}

// Write replaces the file in one step, so a crash leaves the old or the new
// one. Each file has one writer. There is no fsync: what a record describes
// does not outlive a power cut either.
func Write[T any](path string, value T) error {
	data, err := json.Marshal(envelope[T]{Version, value})
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Read returns what Write stored.
func Read[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	var stored envelope[json.RawMessage]
	if err := json.Unmarshal(data, &stored); err != nil {
		return value, fmt.Errorf("read %s: %w: %w", path, ErrTorn, err)
	}
	if stored.Version > Version {
		return value, fmt.Errorf("read %s: format %d: %w", path, stored.Version, ErrNewer)
	}
	if err := json.Unmarshal(stored.Record, &value); err != nil {
		return value, fmt.Errorf("read %s: %w", path, err)
	}
	return value, nil
}
