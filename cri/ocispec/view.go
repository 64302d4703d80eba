package ocispec

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/internal/cause"
)

// maxAccountFile bounds /etc/passwd and /etc/group.
const maxAccountFile = 10 << 20

// view finds files as a container will, before any of its mounts is made. It is a securejoin.VFS.
type view struct {
	root  string
	binds []specs.Mount // in the order of mounting, with no links in their destinations
}

func newView(root string, mounts []specs.Mount) view {
	v := view{root: root}
	for _, m := range mounts {
		if m.Type != "bind" || strings.HasPrefix(m.Source, "/dev/") && strings.HasPrefix(m.Destination, "/dev/") {
			continue // a privileged container has hundreds of devices
		}
		destination, err := securejoin.SecureJoinVFS("/", m.Destination, v)
		if err == nil { // otherwise the start fails, and says why
			v.binds = append(v.binds, specs.Mount{Source: m.Source, Destination: destination})
		}
	}
	return v
}

// locate returns the source of the topmost mount that holds path, and the rest of the path.
func (v view) locate(path string) (source, rest string) {
	path = filepath.Clean(path)
	for _, m := range slices.Backward(v.binds) {
		if rest, ok := strings.CutPrefix(path, m.Destination); ok && (rest == "" || rest[0] == '/') {
			return m.Source, rest
		}
	}
	return v.root, path
}

func (v view) Lstat(path string) (fs.FileInfo, error) {
	source, rest := v.locate(path)
	if rest == "" {
		return os.Stat(source) // a bind mount follows a link in its source
	}
	return os.Lstat(source + rest)
}

func (v view) Readlink(path string) (string, error) {
	source, rest := v.locate(path)
	return os.Readlink(source + rest)
}

func (v view) open(name string) (*os.File, error) {
	const flags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY // opening a FIFO must not block
	path, err := securejoin.SecureJoinVFS("/", name, v)
	if err != nil {
		return nil, err
	}
	source, rest := v.locate(path)
	if rest == "" {
		return os.OpenFile(source, flags, 0)
	}
	// Another container may have put a link in a shared volume since. An os.Root follows none out of it.
	root, err := os.OpenRoot(source + "/.")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.OpenFile("."+rest, flags, 0)
}

// readAccounts reads /etc/passwd or /etc/group, and returns nil if it is missing.
func (v view) readAccounts(name string) ([]byte, error) {
	file, err := v.open(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("open the container's %s: %w", name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, cause.Invalid.Errorf("the container's %s is not a regular file", name)
	}
	data, err := io.ReadAll(io.LimitReader(file, maxAccountFile+1))
	if len(data) > maxAccountFile {
		return nil, cause.Invalid.Errorf("the container's %s is larger than %d MiB", name, maxAccountFile>>20)
	}
	return data, err
}
