package launch

import (
	"encoding/json"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"crib/sandbox/initproc"
	"crib/sandbox/layout"
)

// Serve is the main function of a role that the node starts. It calls listen, tells
// the node how that went, and then runs the function that listen returned.
func Serve(listen func(layout.Layout) (serve func() error, err error)) error {
	// The programs that the role runs need none of its files.
	if err := unix.CloseRange(initproc.BinaryFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close_range: %w", err)
	}
	node := os.NewFile(initproc.BinaryFD+1, "node")
	var l layout.Layout
	if err := json.NewDecoder(node).Decode(&l); err != nil {
		return fmt.Errorf("read the layout from the node: %w", err)
	}
	serve, err := listen(l)
	Report(node, err)
	if err != nil {
		return err
	}
	return serve()
}
