package pod

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Join moves the calling thread into the namespace at path. flag is its CLONE_NEW* type, or 0 for any.
// Call it only inside thread.Pooled, so that no other goroutine ever runs on that thread.
func Join(path string, flag int) error {
	namespace, err := os.Open(path)
	if err != nil {
		return err
	}
	defer namespace.Close()
	if err := unix.Setns(int(namespace.Fd()), flag); err != nil {
		return fmt.Errorf("join the namespace %s: %w", path, err)
	}
	return nil
}
