package fdpass

import (
	"errors"
	"syscall"
	"testing"
)

func TestDescriptorsDroppedAtTheLimitAreAnError(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ours, theirs, err := Pair()
	check(err)
	defer ours.Close()
	defer theirs.Close()
	check(Send(int(theirs.Fd()), syscall.Stdout))
	raw, err := ours.SyscallConn()
	check(err)

	var limit syscall.Rlimit
	check(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	fds, err := Receive(raw)
	check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if !errors.Is(err, syscall.EMFILE) {
		t.Errorf("got %v and %v", fds, err)
	}
}
