package images

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// parallelSyncs lets the file system serve several fsyncs with one commit of its journal and one flush of the disk.
const parallelSyncs = 16

// syncTree returns once all that is under dir would survive a power cut. One syncfs(2) would
// be less work, but would also wait for whatever other programs have written to the file system.
func syncTree(ctx context.Context, dir string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelSyncs)
	walkErr := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		// Links, FIFOs and whiteouts cannot be opened. They are synced with their directory.
		if entry.IsDir() || entry.Type().IsRegular() {
			group.Go(func() error { return syncPath(path) })
		}
		return ctx.Err()
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return walkErr
}

// syncPath syncs a file's content, or a directory's names.
func syncPath(path string) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	return os.NewSyscallError("fsync", unix.Fsync(fd))
}
