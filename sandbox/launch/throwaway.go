package launch

import (
	"context"
	"errors"
	"os"
	"syscall"

	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// Throwaway starts a sandbox, calls use with it, and leaves nothing of it. Its folders
// are on the same disks as those of config.Layout, which may be in use or not exist.
func Throwaway(ctx context.Context, config api.Config, use func(layout.Layout) error) (err error) {
	runtimeDir, err := os.MkdirTemp(layout.Nearest(config.Layout.RuntimeDir()), ".") // a socket's path must be short
	if err != nil {
		return err
	}
	defer os.RemoveAll(runtimeDir)
	dataHome, err := os.MkdirTemp(layout.Nearest(config.Layout.Data), layout.Probe)
	if err != nil {
		return err
	}
	l := layout.Layout{Name: config.Layout.Name, Run: runtimeDir + "/c/s", Data: dataHome + "/data"}
	defer func() { err = errors.Join(err, RemoveAll(context.WithoutCancel(ctx), l, dataHome)) }()
	config.Layout = l
	node, err := start(ctx, config, true)
	if err != nil {
		return err
	}
	defer func() {
		_ = node.Process.Signal(syscall.SIGKILL)
		_ = node.Wait()
	}()
	return use(l)
}
