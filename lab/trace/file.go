package trace

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFile is the size of the largest saved trace that Open takes.
const MaxFile = 512 << 20

// A batch is how much of a file is in memory at a time. It ends at either limit.
const (
	batchBytes  = 256 << 10
	batchEvents = 500
)

// errTruncated means that the last event is incomplete, as when the writer was killed.
var errTruncated = errors.New("the file ends in the middle of an event")

// File is what "crib trace -o json" wrote, checked to its end. Its events are too
// many to keep in memory, so it keeps a copy on disk, and decodes that for each reader.
type File struct {
	copy *os.File // has no name, so it goes with this process
	// Truncated says why the last event is left out, if it is.
	Truncated error
}

// Open reads a saved trace, which may come from a pipe.
func Open(saved io.Reader) (*File, error) {
	temporary, err := os.CreateTemp("", "crib-trace")
	if err != nil {
		return nil, err
	}
	file := &File{copy: temporary}
	if err := file.fill(saved); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (f *File) fill(saved io.Reader) error {
	if err := os.Remove(f.copy.Name()); err != nil {
		return err
	}
	limited := &io.LimitedReader{R: saved, N: MaxFile + 1}
	count := 0
	for batch, err := range decode(io.TeeReader(limited, f.copy)) {
		count += len(batch)
		switch {
		case limited.N == 0:
			return fmt.Errorf("it is larger than %d MiB", MaxFile>>20)
		case errors.Is(err, errTruncated) && count > 0:
			f.Truncated = err
		case err != nil:
			return err
		}
	}
	return nil
}

// Close frees the copy.
func (f *File) Close() error { return f.copy.Close() }

// Events yields the file's events in batches. It may be called many times, and at once.
func (f *File) Events() iter.Seq2[[]Event, error] {
	return func(yield func([]Event, error) bool) {
		for batch, err := range decode(io.NewSectionReader(f.copy, 0, MaxFile)) {
			if errors.Is(err, errTruncated) {
				err = nil
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}

// decode yields at least one batch. An error comes with the last, which has the events before the mistake.
func decode(file io.Reader) iter.Seq2[[]Event, error] {
	return func(yield func([]Event, error) bool) {
		// A file that went through another shell or an editor may have a byte order mark, or be UTF-16.
		decoder := json.NewDecoder(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
		var batch []Event
		var batchStart int64
		for number := 1; ; number++ {
			e, err := decodeEvent(decoder, number)
			if errors.Is(err, io.EOF) {
				yield(batch, nil)
				return
			} else if err != nil {
				yield(batch, err)
				return
			}
			batch = append(batch, e)
			if len(batch) < batchEvents && decoder.InputOffset()-batchStart < batchBytes {
				continue
			}
			if !yield(batch, nil) {
				return
			}
			batch, batchStart = nil, decoder.InputOffset()
		}
	}
}

func decodeEvent(decoder *json.Decoder, number int) (e Event, err error) {
	err = decoder.Decode(&e)
	if err == nil && (e.Version == 0 || e.Kind == "") {
		err = errors.New(`it has no "v" or no "kind"`)
	}
	switch {
	case errors.Is(err, io.EOF):
		return e, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return e, fmt.Errorf("event %d: %w", number, errTruncated)
	case e.Version > Version:
		return e, fmt.Errorf("event %d has format %d, and this crib knows up to %d; upgrade it",
			number, e.Version, Version)
	case err != nil:
		return e, fmt.Errorf(`event %d is not from "crib trace -o json": %w`, number, err)
	}
	return e, nil
}
