package node

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"crib/internal/rpc"
	"crib/sandbox/api"
)

// binds are the folders that a program on the node has asked to see at a fixed path, as a
// kubelet must see its state at /var/lib/kubelet.
type binds struct {
	mu      sync.Mutex
	targets map[string]bool
}

func (b *binds) bind(_ context.Context, folder api.Folder) (rpc.None, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.targets[folder.Target] {
		return rpc.None{}, nil
	}
	if err := bindShared(folder.Source, folder.Target); err != nil {
		return rpc.None{}, fmt.Errorf("bind %s to %s: %w", folder.Source, folder.Target, err)
	}
	b.targets[folder.Target] = true
	return rpc.None{}, nil
}

func (b *binds) list() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Keys(b.targets))
}

func bindShared(source, target string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	// The new mount starts in the source's peer group, where each mount below the target
	// would appear below the source too. Making it private first gives it a group of its own.
	if err := unix.Mount("", target, "", unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mount private: %w", err)
	}
	if err := unix.Mount("", target, "", unix.MS_SHARED, ""); err != nil {
		return fmt.Errorf("make the mount shared: %w", err)
	}
	return nil
}
