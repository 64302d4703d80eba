package main

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"syscall"
	"time"

	"crib/internal/thread"
)

// fillProcessLimit starts sleeping processes, and takes every place under the limit that comes free.
// It ends after a minute, or when it has count of them.
func fillProcessLimit(count string) error {
	left, err := strconv.Atoi(count)
	if err != nil {
		return err
	}
	thread.Reserve(4)
	report := sync.OnceFunc(func() { fmt.Println("full") })
	for start := time.Now(); left > 0 && time.Since(start) < time.Minute; {
		_, err := syscall.ForkExec("/bin/sleep", []string{"sleep", "60"}, nil)
		switch {
		case err == nil:
			left--
		case errors.Is(err, syscall.EAGAIN):
			report()
			time.Sleep(time.Millisecond)
		default:
			return err
		}
	}
	return nil
}
