package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFile is the size of the largest saved trace that Read takes.
const MaxFile = 512 << 20

// ErrTruncated means that the last event is incomplete, as when the writer was killed. Read still returns the others.
var ErrTruncated = errors.New("the file ends in the middle of an event")

// Read returns the events that "crib trace -o json" wrote.
func Read(file io.Reader) (events []Event, err error) {
	limited := &io.LimitedReader{R: file, N: MaxFile + 1}
	// A file that went through another shell or an editor may have a byte order mark, or be UTF-16.
	decoder := json.NewDecoder(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	for {
		var e Event
		err := decoder.Decode(&e)
		number := len(events) + 1
		if err == nil && (e.Version == 0 || e.Kind == "") {
			err = errors.New(`it has no "v" or no "kind"`)
		}
		switch {
		case limited.N == 0:
			return nil, fmt.Errorf("it is larger than %d MiB", MaxFile>>20)
		case errors.Is(err, io.EOF):
			return events, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return events, fmt.Errorf("event %d: %w", number, ErrTruncated)
		case e.Version > Version:
			return nil, fmt.Errorf("event %d has format %d, and this crib knows up to %d; upgrade it",
				number, e.Version, Version)
		case err != nil:
			return nil, fmt.Errorf(`event %d is not from "crib trace -o json": %w`, number, err)
		}
		events = append(events, e)
	}
}
