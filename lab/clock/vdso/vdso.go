// Package vdso moves the clock of a Go program, which needs no change for that.
//
// Go does not ask the kernel for the time. It calls clock_gettime in the vDSO, a small library that the kernel maps
// into every process. This package copies a function of its own, the shim, to the unused end of a process's vDSO,
// and makes the process call that one. The shim calls the real one, and adds two offsets to the result.
//
//	the vDSO:                 | symbols | the kernel's code | ...unused... | data | shim |
//	the program's variables:  | goMagic | skip | ...
//
// All writes go through /proc/PID/mem, as a debugger's do. They give the process a private copy of the page. The skip
// changes at each jump, and a write to the vDSO can be dear, so that offset is kept in memory that is writable anyway.
//
// Read vdso.go first, then shim_amd64.s. find.go says where things are in a process, and code.go how to
// write to the vDSO.
package vdso

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"
	"unsafe"
)

// data is what the shim finds just before its own first instruction.
type data struct {
	Magic uint64
	Real  uint64 // the address of the kernel's clock_gettime
	// Skip is the address of an offset for the monotonic clock and the wall clock. Step is added only to the wall clock.
	Skip int64
	Step offset
}

// offset holds one value twice. A write from outside is not atomic, so the shim reads until the two agree.
type offset [2]time.Duration

const (
	magic    = 0x6b6c_6362_6972_6302
	dataSize = int64(unsafe.Sizeof(data{}))
	// room is for the data and the shim. It is less than the section headers with which the vDSO's image ends.
	room = 384
)

// shim is in assembly, and has C's calling convention.
func shim() //nolint:unused // shimStart refers to it

// shimStart returns its first instruction. In Go, the name would mean a wrapper.
func shimStart() *[room]byte

// shimCode returns the shim's machine code, straight from this program's own text.
func shimCode() []byte {
	code := shimStart()
	entry, size := uintptr(unsafe.Pointer(code)), uintptr(0)
	for runtime.FuncForPC(entry+size).Entry() == entry {
		size++
	}
	return code[:size]
}

// Clock is that of one process.
type Clock struct {
	Mem  *os.File // the process's /proc/PID/mem
	Data int64    // the address of the shim's data, whether or not that is there yet

	pid int
	mappings
}

// Open returns the clock of a process. It is of no use once the process has executed another program.
func Open(pid int) (*Clock, error) {
	dir := fmt.Sprint("/proc/", pid)
	if pid == os.Getpid() {
		dir = "/proc/self" // a new sandbox still has the host's /proc, with other pids
	}
	m, err := readMappings(dir)
	if err != nil {
		return nil, err
	}
	mem, err := os.OpenFile(dir+"/mem", os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return &Clock{Mem: mem, Data: m.vdso.end - room, pid: pid, mappings: m}, nil
}

// Close leaves the process's clock as it is.
func (c *Clock) Close() error { return c.Mem.Close() }

// HasShim reports whether the shim is installed.
func (c *Clock) HasShim() bool { return c.readData().Magic == magic }

// readData returns zeroes for a process that has ended.
func (c *Clock) readData() (d data) {
	_ = binary.Read(io.NewSectionReader(c.Mem, c.Data, dataSize), binary.NativeEndian, &d)
	return d
}

// SetSkip sets how far both clocks are ahead. It must never get smaller.
func (c *Clock) SetSkip(d time.Duration) error {
	return write(c.Mem, c.readData().Skip, offset{d, d})
}

// SetStep sets how far the wall clock is ahead of that.
func (c *Clock) SetStep(d time.Duration) error {
	if c.readData().Step == (offset{d, d}) {
		return nil
	}
	address := c.Data + int64(unsafe.Offsetof(data{}.Step))
	return c.writeCode(func(mem *os.File) error { return write(mem, address, offset{d, d}) })
}

// ErrNotGo is the error for a program whose calls could not be led to the shim.
var ErrNotGo = errors.New("it is not a Go program")

// Install puts the shim in place. Go looks up clock_gettime once, at its start, and keeps the address in a variable.
// So Install changes the vDSO's symbol, for a process that has yet to look, and that variable, for one that has.
func (c *Clock) Install(skip, step time.Duration, isRunning bool) error {
	buildInfo := c.search([]byte(goMagic))
	if buildInfo == 0 {
		return ErrNotGo
	}
	symbol, err := c.findSymbol()
	if err != nil {
		return err
	}
	original, entry := symbol.bias+symbol.value, uint64(c.Data+dataSize)
	if original == entry {
		return nil // another process has just done the same
	}
	d := data{magic, original, buildInfo + spareInBuildInfo, offset{step, step}}
	if err := write(c.Mem, d.Skip, offset{skip, skip}); err != nil {
		return err
	}
	err = c.writeCode(func(mem *os.File) error {
		return errors.Join(
			write(mem, c.Data+dataSize, shimCode()), write(mem, c.Data, d), write(mem, symbol.address, entry-symbol.bias))
	})
	if err != nil || !isRunning {
		return err
	}
	// There is no variable yet in a process that has only just started, and that one will find the new symbol.
	if variable := c.search(binary.NativeEndian.AppendUint64(nil, original)); variable != 0 {
		return write(c.Mem, variable, entry)
	}
	return nil
}

func write[T offset | data | uint64 | []byte](mem *os.File, address int64, value T) error {
	var encoded bytes.Buffer
	_ = binary.Write(&encoded, binary.NativeEndian, value) // each of those types has a fixed size
	_, err := mem.WriteAt(encoded.Bytes(), address)
	return err
}
