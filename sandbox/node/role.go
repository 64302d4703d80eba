package node

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	"crib/internal/fdpass"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
	"crib/sandbox/process/reaper"
	"crib/sandbox/process/sealed"
)

// startRole runs crib again in another role, and returns once that listens. launch.Serve is the other half.
func startRole(binary sealed.Binary, name string, l layout.Layout) (*reaper.Child, error) {
	socket, theirs, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	stdio := [3]*os.File{os.Stdin, os.Stdout, os.Stderr}
	child, err := binary.Start(name, stdio, syscall.ProcAttr{Env: os.Environ()}, theirs.Fd())
	theirs.Close()
	if err != nil {
		return nil, err
	}
	if err = json.NewEncoder(socket).Encode(l); err == nil {
		err = launch.AwaitReport(socket)
	}
	if err != nil {
		child.Signal(syscall.SIGKILL)
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	return child, nil
}
