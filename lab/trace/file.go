package trace

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFile is the size of the largest saved trace, which is some two million events.
const maxFile = 2 << 30

// A batch is how much of a file is in memory at a time. It ends at either limit.
const (
	batchBytes  = 256 << 10
	batchEvents = 500
)

var errTooLarge = fmt.Errorf("it is larger than %d GiB", maxFile>>30)

// errTruncated means that the last event is incomplete, as when the writer was killed.
var errTruncated = errors.New("the file ends in the middle of an event")

// File is what "crib trace -o json" wrote. Its events are too many to keep in memory, so each reader decodes them.
type File struct {
	file *os.File
	size int64
}

// Open opens a saved trace. One from a pipe is checked and copied, so that it can be read again.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() && info.Size() <= maxFile {
		return &File{file, info.Size()}, nil
	}
	defer file.Close()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxFile {
		return nil, fmt.Errorf("%s: %w", path, errTooLarge)
	}
	saved := &File{}
	if saved.file, err = os.CreateTemp("", "crib-trace"); err != nil {
		return nil, err
	}
	if err := saved.fill(file); err != nil {
		saved.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return saved, nil
}

func (f *File) fill(pipe io.Reader) error {
	if err := os.Remove(f.file.Name()); err != nil { // so that it goes with this process
		return err
	}
	limited := &io.LimitedReader{R: pipe, N: maxFile + 1}
	for _, err := range decode(io.TeeReader(limited, f.file)) {
		if f.size = maxFile + 1 - limited.N; f.size > maxFile {
			return errTooLarge
		} else if err != nil && !errors.Is(err, errTruncated) {
			return err
		}
	}
	return nil
}

// Close closes the file, or frees its copy.
func (f *File) Close() error { return f.file.Close() }

// Events yields the file's events in batches. It may be called many times, and at once. If the last event is left out,
// it tells truncated why.
func (f *File) Events(truncated func(error)) iter.Seq2[[]Event, error] {
	return func(yield func([]Event, error) bool) {
		count := 0
		for batch, err := range decode(io.NewSectionReader(f.file, 0, f.size)) {
			if count += len(batch); errors.Is(err, errTruncated) && count > 0 {
				truncated(err)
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
		text := transform.NewReader(bufio.NewReaderSize(file, batchBytes), unicode.BOMOverride(transform.Nop))
		// This is the coming encoding/json/v2, which takes half the time. The options accept what encoding/json does.
		decoder := jsontext.NewDecoder(text,
			jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.MatchCaseInsensitiveNames(true))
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
			batch, batchStart = make([]Event, 0, len(batch)), decoder.InputOffset()
		}
	}
}

func decodeEvent(decoder *jsontext.Decoder, number int) (e Event, err error) {
	err = json.UnmarshalDecode(decoder, &e)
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
