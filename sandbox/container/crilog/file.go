package crilog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

// Log is one log file, shared by a container's streams.
type Log struct {
	path string

	mu   sync.Mutex
	file *os.File // nil once closed
	// suspect means that the file may not end with a whole entry: it is newly opened, or the last write failed.
	suspect bool
	failing bool // the last write failed
}

// Open opens the file for appending, and makes it and its folder if need be.
func Open(path string) (*Log, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	return &Log{path: path, file: file, suspect: true}, nil
}

// open refuses a link, as containerd does, and a FIFO. A pod that mounts the log folder could leave either.
func open(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND|unix.O_NOFOLLOW, 0o640)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().Type() == fs.ModeNamedPipe {
		err = fmt.Errorf("open %s: it is a FIFO, which could block the container for ever", path)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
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
	l.file, l.suspect = file, true
	return nil
}

// Close closes the file. Flush the streams first.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.file.Close()
	l.file = nil
}

// write appends as many whole entries as fit, and returns their size. It reports only the
// first of a run of failures, and returns none: a full disk must not stop the container.
func (l *Log) write(entries []byte) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	written, err := l.tryWrite(entries)
	if err != nil && !l.failing {
		slog.Error("container output is missing from its log", "path", l.path, "error", err)
	}
	l.failing, l.suspect = err != nil, err != nil
	return written
}

func (l *Log) tryWrite(entries []byte) (int, error) {
	if l.suspect {
		if err := l.endLastLine(); err != nil {
			return 0, err
		}
	}
	if l.failing && !l.hasRoom(len(entries)) {
		return 0, unix.ENOSPC
	}
	written, err := l.file.Write(entries)
	if err == nil {
		return written, nil
	}
	whole := bytes.LastIndexByte(entries[:written], '\n') + 1
	return whole, errors.Join(err, l.dropLast(written-whole))
}

// hasRoom reserves space. Without that, each write to a full disk would show a reader
// who follows the log part of an entry, for the moment until it is taken back.
func (l *Log) hasRoom(size int) bool {
	end, err := l.file.Seek(0, io.SeekEnd)
	if err == nil {
		err = unix.Fallocate(int(l.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, end, int64(size))
	}
	return !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EDQUOT)
}

// endLastLine mends a last line that has no newline, as after a power cut. It keeps the line if that has any text.
func (l *Log) endLastLine() error {
	end, err := l.file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	tail := make([]byte, min(end, int64(headerSize)+1))
	if _, err := l.file.ReadAt(tail, end-int64(len(tail))); err != nil {
		return err
	}
	torn := len(tail) - (bytes.LastIndexByte(tail, '\n') + 1)
	if torn <= headerSize {
		return l.dropLast(torn)
	}
	_, err = l.file.WriteString("\n")
	return err
}

// dropLast takes size bytes off the end of the file.
func (l *Log) dropLast(size int) error {
	if size == 0 {
		return nil
	}
	end, err := l.file.Seek(-int64(size), io.SeekEnd)
	if err != nil {
		return err
	}
	return l.file.Truncate(end)
}
