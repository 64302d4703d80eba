package images

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	parallelSyncs  = 16       // lets the file system serve several fsyncs with one flush of the disk
	maxFileSyncs   = 5000     // in one layer; with 20,000 files, an fsync of each takes ten times as long as one syncfs
	writeBackBytes = 32 << 10 // a smaller file is not worth a write to the disk of its own
)

// syncTree returns once all that is under dir would survive a power cut. It syncs file by file unless
// there are too many, because syncfs(2) also waits for whatever other programs have written.
func syncTree(ctx context.Context, dir string, entries uint64) error {
	if entries > maxFileSyncs {
		return syncFileSystem(dir)
	}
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

func syncFileSystem(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(file.Fd())))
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
