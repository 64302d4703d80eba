// Package clock is the node's time. It differs from the real one in two ways:
//
//   - A skip is time that package fastforward has jumped over. All of the sandbox's programs take it.
//   - A step is a correction of the wall clock, as by NTP. Only the kubelet and the CRI's timestamps take it.
//
// Read clock.go first, then program.go, which puts a process on the clock, and steps.go.
package clock

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/record"
	"crib/sandbox/layout"
)

// Clock is the path of a file that a sandbox's processes share. It holds the skip, and when something last happened,
// and its locks keep time from jumping. In real time there is no such file, and the methods do nothing.
type Clock string

// The file's fields, each an int64 of nanoseconds.
const skipAt, stirredAt = 0, 8

// Of returns the clock of a sandbox, for a process inside it or outside. Its nodes share that.
func Of(l layout.Layout) Clock { return Clock(filepath.Join(l.First().Run, "clock")) }

// Restore is for a sandbox that starts. Its pods and objects bear the node's time, so that must not go back.
func Restore(l layout.Layout) error {
	if err := os.RemoveAll(string(Of(l))); err != nil {
		return err
	}
	skip, err := record.Read[time.Duration](l.Clock())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, record.ErrTorn) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(string(Of(l)), binary.NativeEndian.AppendUint64(nil, uint64(skip)), 0o600)
}

// Save notes a skip for Restore.
func Save(l layout.Layout, skip time.Duration) error { return record.Write(l.Clock(), skip) }

// File is an open Clock. Its locks end when it is closed.
type File struct{ *os.File }

// Create makes the file if need be. From then on, every program that starts is put on the clock.
func (c Clock) Create() (File, error) {
	file, err := os.OpenFile(string(c), os.O_RDWR|os.O_CREATE, 0o600)
	return File{file}, err
}

// open returns a File without a file, on which all fails, if time is real.
func (c Clock) open() File {
	file, _ := os.OpenFile(string(c), os.O_RDWR, 0)
	return File{file}
}

func (f File) read(at int64) int64 {
	var field [8]byte
	_, _ = f.ReadAt(field[:], at) // a field that was never written is 0
	return int64(binary.NativeEndian.Uint64(field[:]))
}

func (f File) write(at, value int64) error {
	_, err := f.WriteAt(binary.NativeEndian.AppendUint64(nil, uint64(value)), at)
	return err
}

// Skip returns how much time has been jumped over.
func (f File) Skip() time.Duration { return time.Duration(f.read(skipAt)) }

// SetSkip is for the one process that has locked the holds out.
func (f File) SetSkip(skip time.Duration) error { return f.write(skipAt, int64(skip)) }

// Stirred returns the node's time at the last call of Stir.
func (f File) Stirred() time.Time { return time.Unix(0, f.read(stirredAt)) }

// Skip returns how much time has been jumped over.
func (c Clock) Skip() time.Duration {
	f := c.open()
	defer f.Close()
	return f.Skip()
}

// Now returns the node's time, without its steps, in any process.
func (c Clock) Now() time.Time { return Real().Add(c.Skip()) }

// Real returns the real time, even in a process that is on the node's clock.
func Real() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME, &now) // a system call, so it passes the shim by
	return time.Unix(now.Unix())
}

// Stir says that something has happened, after which the jumps are short for a while. It returns the skip.
func (c Clock) Stir() time.Duration {
	f := c.open()
	if f.File == nil {
		return 0
	}
	defer f.Close()
	skip := f.Skip()
	_ = f.write(stirredAt, Real().Add(skip).UnixNano()) // at worst a timer is a second late
	return skip
}

// Reason is why a process holds the clock. Each is a byte of the file, on which it has a read lock.
type Reason int64

const (
	// AwaitsContainer is for a wait with a limit, such as a grace period. Time may jump unless the container is at work.
	AwaitsContainer Reason = iota
	// Works is for work that waits for something which is not on the clock, such as a registry.
	Works
	// RunsCommand is for a command of a scenario's. It does not hold a fast-forward up, which it may have asked for.
	RunsCommand
)

// Hold keeps time from jumping until the File is closed, here and in each process that inherits it.
// Real time goes on.
func (c Clock) Hold(reason Reason) File {
	f := c.open()
	if f.File != nil {
		// Go's signal handlers have SA_RESTART, so this fails only for want of memory. The work then risks a jump.
		_ = f.lock(unix.F_OFD_SETLKW, unix.F_RDLCK, reason, reason)
	}
	return f
}

// IsHeld reports whether any process holds the clock, for one of a range of reasons.
func (f File) IsHeld(first, last Reason) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(first), Len: int64(last - first + 1)}
	return unix.FcntlFlock(f.Fd(), unix.F_OFD_GETLK, &lock) != nil || lock.Type != unix.F_UNLCK
}

// LockOut makes new holds of those reasons wait until unlock is called. It fails if there is one.
func (f File) LockOut(first, last Reason) (unlock func(), _ error) {
	if err := f.lock(unix.F_OFD_SETLK, unix.F_WRLCK, first, last); err != nil {
		return nil, fmt.Errorf("lock %s: %w", f.Name(), err)
	}
	return func() { _ = f.lock(unix.F_OFD_SETLK, unix.F_UNLCK, first, last) }, nil
}

func (f File) lock(command int, kind int16, first, last Reason) error {
	return unix.FcntlFlock(f.Fd(), command, &unix.Flock_t{Type: kind, Start: int64(first), Len: int64(last - first + 1)})
}
