package machine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/lab/folder"
	"crib/lab/spec"
)

// PutFiles writes files to the node's own disk, and to nothing that the node shows of the user's machine.
const PutFiles rpc.Call[spec.Files, rpc.None] = "PutFiles"

func (m *machine) putFiles(_ context.Context, files spec.Files) (rpc.None, error) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := m.putFile(path, files[path]); err != nil {
			return rpc.None{}, fmt.Errorf("put %.200s on the node: %w", path, err)
		}
	}
	return rpc.None{}, nil
}

func (m *machine) putFile(path string, content []byte) error {
	if rest, ok := strings.CutPrefix(path, KubeletRoot+"/"); ok {
		return writeWithin(folder.Of(m.layout).KubeletRoot(), rest, content)
	}
	if !sameFile("/", m.layout.Disk()) {
		return cause.WrongState.Errorf(`the node has started without a disk of its own; "crib logs" says why`)
	}
	return writeWithin("/", strings.TrimPrefix(path, "/"), content)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// writeWithin writes a file below root, with its folders. A script becomes executable.
func writeWithin(root, path string, content []byte) error {
	dir, err := os.Open(root)
	if err != nil {
		return err
	}
	defer dir.Close()
	names := strings.Split(path, "/")
	for _, name := range names[:len(names)-1] {
		if err := unix.Mkdirat(int(dir.Fd()), name, 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("make the folder %s: %w", name, err)
		}
		if dir, err = openOwn(dir, name, unix.O_PATH|unix.O_DIRECTORY); err != nil {
			return err
		}
		defer dir.Close()
	}
	file, err := openOwn(dir, names[len(names)-1], unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC)
	if err != nil {
		return err
	}
	mode := os.FileMode(0o644)
	if bytes.HasPrefix(content, []byte("#!")) {
		mode = 0o755
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Chmod(mode), file.Close())
}

// openOwn opens an entry of dir, unless that is a mount or a link. All that the node has of the user's is one of those.
func openOwn(dir *os.File, name string, flags uint64) (*os.File, error) {
	const resolve = unix.RESOLVE_NO_XDEV | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH
	path := filepath.Join(dir.Name(), name)
	fd, err := unix.Openat2(int(dir.Fd()), name, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: resolve})
	switch {
	case errors.Is(err, unix.EXDEV), errors.Is(err, unix.ELOOP):
		return nil, cause.Invalid.Errorf("%s is not on the node's own disk, and crib writes to no file of your machine; "+
			"use a new path, as in /etc/kubernetes or %s", path, KubeletRoot)
	case err != nil:
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
