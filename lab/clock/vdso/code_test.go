package vdso

import (
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// As "wait", the test binary says that it runs, and ends with its input.
func init() {
	if os.Args[0] == "wait" {
		os.Stdout.Close()
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openChild returns the clock of a child that a goroutine waits for, as one does for a kubelet.
func openChild(t *testing.T) *Clock {
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"wait"}}
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	check(t, cmd.Start())
	_, _ = io.Copy(io.Discard, output)
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	t.Cleanup(func() { input.Close(); check(t, <-ended) })
	theirs, err := Open(cmd.Process.Pid)
	check(t, err)
	t.Cleanup(func() { theirs.Close() })
	return theirs
}

// writeUnforced writes as /proc/PID/mem does on a kernel that never overrides a page's protection.
func writeUnforced(pid int, address int64, value time.Duration) error {
	ours := []unix.Iovec{{Base: (*byte)(unsafe.Pointer(&value)), Len: 8}}
	_, err := unix.ProcessVMWritev(pid, ours, []unix.RemoteIovec{{Base: uintptr(address), Len: 8}}, 0)
	return err
}

func TestAJumpNeedsNoWriteToCode(t *testing.T) {
	theirs := openChild(t)
	check(t, theirs.Install(0, 0, true))
	check(t, writeUnforced(theirs.pid, theirs.readData().Skip, 0))
}

func TestASecondInstallChangesNothing(t *testing.T) {
	theirs := openChild(t)
	check(t, theirs.Install(0, 0, true))
	first := theirs.readData()
	check(t, theirs.Install(0, 0, true))
	if second := theirs.readData(); second != first {
		t.Errorf("the data was %+v, and is %+v", first, second)
	}
}

func TestATracerWritesToCode(t *testing.T) {
	theirs, want := openChild(t), data{Magic: magic, Real: 7}
	check(t, theirs.writeAsTracer(func(mem *os.File) error { return write(mem, theirs.Data, want) }))
	if got := theirs.readData(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOwnCodeIsWritableOnlyMeanwhile(t *testing.T) {
	own, err := Open(os.Getpid())
	check(t, err)
	defer own.Close()
	patch := func(*os.File) error { return writeUnforced(own.pid, own.vdso.end-8, 0) } // which is past the shim's end
	check(t, own.writeOwnCode(patch))
	if patch(nil) == nil {
		t.Error("the vDSO is still writable")
	}
}
