package cause

import (
	"encoding/json"
	"errors"
	"fmt"
	"syscall"
	"testing"
)

// send passes err through JSON, as from one process to another.
func send(t *testing.T, err error) error {
	t.Helper()
	text, jsonErr := json.Marshal(Export(err))
	if jsonErr != nil {
		t.Fatal(jsonErr)
	}
	var remote *Remote
	if jsonErr := json.Unmarshal(text, &remote); jsonErr != nil {
		t.Fatal(jsonErr)
	}
	return remote.Err()
}

func TestKindAndErrnoCrossTwoProcesses(t *testing.T) {
	inServer := Denied.Errorf("open x: %w", syscall.EMFILE)
	got := send(t, fmt.Errorf("start: %w", send(t, inServer)))
	if Of(got) != Denied || !errors.Is(got, syscall.EMFILE) || errors.Is(got, syscall.ENOSPC) {
		t.Errorf("got kind %q and errno %v", Of(got), Export(got).Errno)
	}
	if want := "start: open x: too many open files"; got.Error() != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if err := send(t, nil); err != nil {
		t.Errorf("nil became %v", err)
	}
}
