package trace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFile is the size of the largest saved trace that Read takes.
const MaxFile = 512 << 20

// ErrCut is wrapped when the last event is incomplete, as after a kill. The others come back with it.
var ErrCut = errors.New("the file ends in the middle of an event")

// Read returns the events that "crib trace -o json" wrote.
func Read(file io.Reader) (events []Event, err error) {
	limited := &io.LimitedReader{R: file, N: MaxFile + 1}
	for decoder := json.NewDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop))); ; {
		var e Event
		switch err := decoder.Decode(&e); {
		case limited.N == 0:
			return nil, fmt.Errorf("it is larger than %d MiB", MaxFile>>20)
		case errors.Is(err, io.EOF):
			return events, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return events, fmt.Errorf("event %d: %w", len(events)+1, ErrCut)
		case e.Version > Version:
			return nil, fmt.Errorf("event %d has format %d, and this crib knows up to %d; upgrade it", len(events)+1, e.Version, Version)
		case err != nil || e.Version == 0 || e.Kind == "":
			return nil, fmt.Errorf(`event %d is not from "crib trace -o json": %w`, len(events)+1, cmp.Or(err, errors.New(`it has no "v" or no "kind"`)))
		}
		events = append(events, e)
	}
}
