// Package crilog writes a container's output in the format that the kubelet and crictl read:
//
//	2026-01-02T15:04:05.000000000Z stdout F a full line
//	2026-01-02T15:04:05.000000000Z stderr P a part of a line
package crilog

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// MaxEntry is the most text in one entry. A longer line becomes several, all but the last tagged P.
const MaxEntry = 16 << 10

const timeFormat = "2006-01-02T15:04:05.000000000Z07:00"

// Log is one log file, shared by a container's streams.
type Log struct {
	path string

	mu      sync.Mutex
	file    *os.File // nil once closed
	failing bool     // the last write failed
}

// Open opens the file for appending, and makes it and its folder if need be.
func Open(path string) (*Log, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	return &Log{path: path, file: file}, nil
}

func open(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
}

// Reopen moves to a new file at the same path, after the old one was renamed.
// Each entry lands whole in one of the two.
func (l *Log) Reopen() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return os.ErrClosed
	}
	file, err := open(l.path)
	if err != nil {
		return err
	}
	l.file.Close()
	l.file = file
	return nil
}

// Close closes the file. Flush the streams first.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.file.Close()
	l.file = nil
}

// write logs only the first of a run of failures, and returns none: a full disk must not stop the container.
func (l *Log) write(entries []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.file.Write(entries)
	if err != nil && !l.failing {
		slog.Error("container output is missing from its log", "error", err)
	}
	l.failing = err != nil
}

// Stream turns the bytes of stdout or stderr into entries. One goroutine uses it.
type Stream struct {
	log        *Log
	name       string
	unfinished []byte // the start of a line, at most MaxEntry bytes
}

// Stream returns the writer for "stdout" or "stderr".
func (l *Log) Stream(name string) *Stream { return &Stream{log: l, name: name} }

var batches = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Append logs the lines that data completes, in one write.
func (s *Stream) Append(data []byte) {
	batch := batches.Get().(*bytes.Buffer)
	defer batches.Put(batch)
	batch.Reset()
	prefix := s.prefix()
	for len(data) > 0 {
		room := MaxEntry - len(s.unfinished)
		end := bytes.IndexByte(data[:min(len(data), room+1)], '\n')
		switch {
		case end >= 0:
			s.addEntry(batch, prefix, "F ", data[:end])
			data = data[end+1:]
		case len(data) > room:
			s.addEntry(batch, prefix, "P ", data[:room])
			data = data[room:]
		default:
			s.unfinished = append(s.unfinished, data...)
			data = nil
		}
	}
	if batch.Len() > 0 {
		s.log.write(batch.Bytes())
	}
}

// Flush logs a last line that has no newline, tagged P so that readers add none.
func (s *Stream) Flush() {
	if len(s.unfinished) > 0 {
		var batch bytes.Buffer
		s.addEntry(&batch, s.prefix(), "P ", nil)
		s.log.write(batch.Bytes())
	}
}

func (s *Stream) prefix() string {
	return time.Now().UTC().Format(timeFormat) + " " + s.name + " "
}

// addEntry adds one entry to batch. Its text is the unfinished line, followed by rest.
func (s *Stream) addEntry(batch *bytes.Buffer, prefix, tag string, rest []byte) {
	batch.WriteString(prefix)
	batch.WriteString(tag)
	batch.Write(s.unfinished)
	batch.Write(rest)
	batch.WriteByte('\n')
	s.unfinished = s.unfinished[:0]
}
