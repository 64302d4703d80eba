package unotify

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/thread"
)

// intercepted runs f on a thread with the handlers, which gets a signal every so often.
func intercepted(t *testing.T, handlers map[int32]Handler, f func() error) {
	t.Helper()
	err := thread.Disposable(func() error {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return err
		}
		if err := Intercept(handlers); err != nil {
			return err
		}
		if err := Check(); err != nil {
			return fmt.Errorf("the filter has spread to another thread: %w", err)
		}
		if _, err := install(nil); err == nil {
			return errors.New("the kernel has taken a second listener")
		}
		tid, done := unix.Gettid(), make(chan struct{})
		defer close(done)
		go func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(time.Millisecond):
					_ = unix.Tgkill(os.Getpid(), tid, unix.SIGURG)
				}
			}
		}()
		return f()
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestReturnFile(t *testing.T) {
	open := func(c *Call) error {
		path, err := c.Path(c.Args[1])
		if err != nil || path == "/dev/null" {
			return err
		}
		return c.ReturnFile("this is " + path)
	}
	intercepted(t, map[int32]Handler{unix.SYS_OPENAT2: open}, func() error {
		for i := range 500 {
			for path, want := range map[string]string{"/dev/null": "", fmt.Sprint(i): fmt.Sprint("this is ", i)} {
				fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{})
				if err != nil {
					return err
				}
				file := os.NewFile(uintptr(fd), path)
				got, err := io.ReadAll(file)
				file.Close()
				if err != nil || string(got) != want {
					return fmt.Errorf("%s has %q, want %q (error: %w)", path, got, want, err)
				}
			}
		}
		return nil
	})
}

func TestANetlinkBindWaitsForNoHandler(t *testing.T) {
	var binds atomic.Int32
	count := func(*Call) error {
		binds.Add(1)
		return nil
	}
	intercepted(t, map[int32]Handler{unix.SYS_BIND: count}, func() error {
		if _, err := net.Interfaces(); err != nil || binds.Load() != 0 {
			return fmt.Errorf("a look at the interfaces has called the handler %d times (error: %w)", binds.Load(), err)
		}
		listener, err := net.Listen("unix", filepath.Join(t.TempDir(), "socket"))
		if err != nil || binds.Load() == 0 {
			return fmt.Errorf("a Unix socket's bind has not reached the handler (error: %w)", err)
		}
		return listener.Close()
	})
}

// A signal makes the thread repeat its call. The late answer to the first try must not reach its memory.
func TestReturnDataWritesOnlyDuringTheCall(t *testing.T) {
	statfs := func(c *Call) error {
		time.Sleep(time.Duration(c.ID%2) * 3 * time.Millisecond) // every other try is too slow
		return c.ReturnData(c.Args[1], []byte{42})
	}
	intercepted(t, map[int32]Handler{unix.SYS_STATFS: statfs}, func() error {
		results := make([]unix.Statfs_t, 100)
		var pinner runtime.Pinner // keeps them off the stack, which may move
		pinner.Pin(&results[0])
		defer pinner.Unpin()
		for i := range results {
			err := unix.Statfs("/absent", &results[i])
			if err != nil || results[i].Type != 42 {
				return fmt.Errorf("got type %d, want 42 (error: %w)", results[i].Type, err)
			}
			results[i].Type = 0
		}
		for i := range results {
			if results[i].Type != 0 {
				return fmt.Errorf("result %d was written after its call", i)
			}
		}
		return nil
	})
}
