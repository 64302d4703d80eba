package launch

import (
	"context"
	"errors"
	"fmt"
	"os"

	"crib/sandbox/api"
	"crib/sandbox/doctor"
	"crib/sandbox/layout"
)

// Move makes a sandbox that has stored nothing yet keep its data under dir, and returns its new layout.
func Move(ctx context.Context, config api.Config, dir string) (layout.Layout, error) {
	old := config.Layout
	moved, err := old.Under(dir)
	if err != nil || moved.Data == old.Data {
		return old, err
	}
	if err := old.Check(); err != nil {
		return old, err
	}
	if _, err := os.Stat(old.Data); err == nil {
		lock, err := takeLock(ctx, old)
		if errors.Is(err, ErrRunning) {
			return old, fmt.Errorf("sandbox %q is running with its data in %s; stop it first, or use another --name",
				old.Name, old.Data)
		}
		if err != nil {
			return old, err
		}
		defer lock.Close()
		if old.HasData() {
			return old, fmt.Errorf("sandbox %q already has data in %s; delete that with \"crib reset\", or use another --name",
				old.Name, old.Data)
		}
	}
	config.Layout = moved
	if _, err := DryRun(ctx, config); err != nil {
		return old, fmt.Errorf("use %s: %w", moved.Data, doctor.Explain(err))
	}
	return moved, moved.Replace(old)
}
