// Package crilog writes a container's output in the format that the kubelet and crictl read:
//
//	2026-01-02T15:04:05.000000000Z stdout F a full line
//	2026-01-02T15:04:05.000000000Z stderr P a part of a line
//
// Read crilog.go first, which makes the entries, then file.go, which keeps them whole on disk.
package crilog

import (
	"bytes"
	"slices"
	"sync"
	"time"
)

// MaxEntry is the most text in one entry. A longer line becomes several, all but the last tagged P.
const MaxEntry = 16 << 10

const (
	timeFormat = "2006-01-02T15:04:05.000000000Z07:00"
	// headerSize is the length of all that precedes an entry's text.
	headerSize = len("2006-01-02T15:04:05.000000000Z stdout F ")
	// maxBatch bounds one write, since empty lines grow fortyfold as they become entries.
	maxBatch = 512 << 10
)

// Stream turns the bytes of stdout or stderr into entries. One goroutine uses it.
type Stream struct {
	log        *Log
	name       string
	terminal   bool
	unfinished []byte // the start of a line: at most MaxEntry bytes, and perhaps a carriage return
	midLine    bool   // this stream's last entry in the file is tagged P
	lost       bool   // entries have been lost since that one
}

// Stream returns the writer for "stdout" or "stderr".
func (l *Log) Stream(name string, terminal bool) *Stream {
	return &Stream{log: l, name: name, terminal: terminal}
}

var batches = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Append logs the lines that data completes.
func (s *Stream) Append(data []byte) {
	batch := batches.Get().(*bytes.Buffer)
	defer batches.Put(batch)
	prefix := s.prefix()
	for len(data) > 0 {
		room := MaxEntry + len("\r\n") - len(s.unfinished)
		text, _, complete := bytes.Cut(data[:min(len(data), room)], []byte("\n"))
		data = data[len(text):]
		if len(s.unfinished) > 0 {
			s.unfinished = append(s.unfinished, text...)
			text = s.unfinished
		}
		for len(s.trimCR(text)) > MaxEntry {
			s.addEntry(batch, prefix, "P ", text[:MaxEntry])
			text = text[MaxEntry:]
		}
		if complete {
			s.addEntry(batch, prefix, "F ", s.trimCR(text))
			text, data = nil, data[len("\n"):]
		}
		s.unfinished = append(s.unfinished[:0], text...)
	}
	s.write(batch)
}

// trimCR removes the carriage return that a terminal puts before each newline. On a pipe, that is the program's own.
func (s *Stream) trimCR(text []byte) []byte {
	if last := len(text) - 1; s.terminal && last >= 0 && text[last] == '\r' {
		return text[:last]
	}
	return text
}

// Flush logs a last line that has no newline, tagged P so that readers add none.
func (s *Stream) Flush() {
	var batch bytes.Buffer
	for text := range slices.Chunk(s.unfinished, MaxEntry) {
		s.addEntry(&batch, s.prefix(), "P ", text)
	}
	s.unfinished = nil
	s.write(&batch)
}

func (s *Stream) prefix() string {
	return time.Now().UTC().Format(timeFormat) + " " + s.name + " "
}

// addEntry adds one entry to batch, and writes the batch if it is full.
func (s *Stream) addEntry(batch *bytes.Buffer, prefix, tag string, text []byte) {
	if s.lost && s.midLine && batch.Len() == 0 {
		// End the line whose rest was lost, or readers would join it to this one.
		batch.WriteString(prefix + "F \n")
	}
	batch.WriteString(prefix)
	batch.WriteString(tag)
	batch.Write(text)
	batch.WriteByte('\n')
	if batch.Len() >= maxBatch {
		s.write(batch)
	}
}

// write empties batch into the log.
func (s *Stream) write(batch *bytes.Buffer) {
	if batch.Len() == 0 {
		return
	}
	written := s.log.write(batch.Bytes())
	if written > 0 {
		last := bytes.LastIndexByte(batch.Bytes()[:written-1], '\n') + 1
		s.midLine = batch.Bytes()[last+headerSize-len("P ")] == 'P'
	}
	s.lost = written < batch.Len()
	batch.Reset()
}
