package launch

import (
	"context"
	"os"

	"crib/sandbox/api"
	"crib/sandbox/doctor"
	"crib/sandbox/layout"
)

// DryRunName is the argv[0] of the role that tries a node's start and ends.
const DryRunName = "crib-rehearsal"

// DryRun finds out whether a sandbox could start, and with which ids. It leaves
// nothing behind, and does not disturb one that runs. The layout may be empty.
func DryRun(ctx context.Context, config api.Config) (ids api.IDs, err error) {
	if err := doctor.CheckKernel(doctor.Observe().Kernel); err != nil {
		return ids, err
	}
	if data := config.Layout.Data; data != "" {
		// Try a throwaway folder on the same disk, since the real one may be in use or not exist.
		config.Layout.Data, err = os.MkdirTemp(layout.Nearest(data), layout.Probe)
		if err != nil {
			return ids, doctor.Data.Errorf("the data folder %s cannot be written: %w", data, err)
		}
		defer os.RemoveAll(config.Layout.Data)
	}
	log, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return ids, err
	}
	defer log.Close()
	child, err := spawn(ctx, DryRunName, &config, log, true)
	if err == nil {
		_ = child.Wait() // it has made its report
	}
	return config.IDs, err
}
