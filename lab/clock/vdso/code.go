package vdso

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"crib/lab/clock/ptrace"
)

// The vDSO is read-only. Older kernels let a write to /proc/PID/mem through all the same. Newer ones, by default, do
// that only for a thread's tracer, and answer anyone else with EIO.

// writeCode calls patch with a file through which it can write to the vDSO.
func (c *Clock) writeCode(patch func(mem *os.File) error) error {
	err := patch(c.Mem)
	if errors.Is(err, syscall.EIO) {
		if c.pid == os.Getpid() {
			err = c.writeOwnCode(patch)
		} else {
			err = c.writeAsTracer(patch)
		}
	}
	if errors.Is(err, syscall.EIO) {
		return errors.New("the kernel refuses to write to code through /proc/PID/mem; " +
			"boot it with proc_mem.force_override=ptrace")
	}
	return err
}

// writeOwnCode makes the vDSO writable for the time, since a process cannot trace itself.
func (c *Clock) writeOwnCode(patch func(mem *os.File) error) error {
	protect := func(extra uintptr) error {
		start, size := uintptr(c.vdso.start), uintptr(c.vdso.end-c.vdso.start)
		if _, _, errno := unix.Syscall(unix.SYS_MPROTECT, start, size, unix.PROT_READ|unix.PROT_EXEC|extra); errno != 0 {
			return os.NewSyscallError("mprotect of the vDSO", errno)
		}
		return nil
	}
	if err := protect(unix.PROT_WRITE); err != nil {
		return err
	}
	return errors.Join(patch(c.Mem), protect(0))
}

// writeAsTracer traces a thread other than the first. The process may be our child, and whoever here waits for its
// end would be told of the first thread's stop.
func (c *Clock) writeAsTracer(patch func(mem *os.File) error) error {
	thread, err := c.secondThread()
	if err != nil {
		return err
	}
	mem, err := os.OpenFile(fmt.Sprintf("/proc/%d/task/%d/mem", c.pid, thread), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer mem.Close()
	return ptrace.WhileStopped(thread, func(bool) error { return patch(mem) })
}

// secondThread waits for one, which a Go program starts before any code of its own.
func (c *Clock) secondThread() (int, error) {
	for range 5000 {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", c.pid))
		if err != nil {
			return 0, err
		}
		for _, entry := range threads {
			if thread, _ := strconv.Atoi(entry.Name()); thread != c.pid {
				return thread, nil
			}
		}
		time.Sleep(time.Millisecond)
	}
	return 0, errors.New("it has not started its threads")
}
