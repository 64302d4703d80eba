package vdso

import (
	"bytes"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestTheShimFits(t *testing.T) {
	if size := int64(len(shimCode())); size == 0 || dataSize+size > room {
		t.Errorf("the shim has %d bytes, and there is room for %d", size, room-dataSize)
	}
}

// The test moves its own clock. The kernel's, which it asks by a system call, is the reference.
func TestTheShimAddsTheOffsets(t *testing.T) {
	own, err := Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	began := time.Now()
	if err := own.Install(0, 0, true); err != nil || !own.HasShim() {
		t.Fatal("install: ", err)
	}
	installed := make([]byte, len(shimCode()))
	if _, err := own.Mem.ReadAt(installed, own.Data+dataSize); err != nil || !bytes.Equal(installed, shimCode()) {
		t.Fatalf("the vDSO does not have the code that was assembled from the source: %v", err)
	}
	kernels := func(id int32) time.Duration {
		var now unix.Timespec
		if err := unix.ClockGettime(id, &now); err != nil {
			t.Fatal(err)
		}
		return time.Duration(now.Nano())
	}
	for _, c := range []struct{ skip, step time.Duration }{
		{0, 0}, {time.Second - 1, 1}, {3 * time.Second, -time.Hour - time.Second + 1}, {4 * time.Second, 1_000_000 * time.Hour},
	} {
		if err := own.SetSkip(c.skip); err != nil {
			t.Fatal(err)
		}
		if err := own.SetStep(c.step); err != nil {
			t.Fatal(err)
		}
		before, now, after := kernels(unix.CLOCK_REALTIME), time.Now(), kernels(unix.CLOCK_REALTIME)
		if wall := time.Duration(now.UnixNano()) - c.skip - c.step; wall < before || wall > after {
			t.Errorf("%+v: the wall clock is off by %v", c, wall-before)
		}
		if passed := now.Sub(began) - c.skip; passed < 0 || passed > after-time.Duration(began.UnixNano())+time.Second/10 {
			t.Errorf("%+v: %v have passed on the monotonic clock, besides the skip", c, passed)
		}
	}
}
