package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"crib/internal/aside"
)

// hostEtc shows the host's /etc, for the links that stand for its files.
const hostEtc = "/etc/.host"

// plan puts a stub on the disk for each of the host's entries, and lists what to mount on them.
type plan struct {
	host, disk string // the two roots
	dataDir    string // for what is set aside
	merged     map[string]bool

	binds []bind
}

func (p *plan) onHost(path string) string { return filepath.Join(p.host, path) }
func (p *plan) onDisk(path string) string { return filepath.Join(p.disk, path) }

// merge makes a folder the disk's, and shows the host's entries in it.
func (p *plan) merge(folder string) error {
	if err := os.MkdirAll(p.onDisk(folder), 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(p.onHost(folder))
	if err != nil {
		return err
	}
	if err := removeStaleStubs(p.onDisk(folder), entries); err != nil {
		return err
	}
	for _, entry := range entries {
		err := p.add(filepath.Join(folder, entry.Name()), entry.Type())
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // the host has just removed it
			return err
		}
	}
	if folder != filepath.Dir(hostEtc) {
		return nil
	}
	return p.bindFolder(folder, hostEtc)
}

// add shows one of the host's entries.
func (p *plan) add(path string, kind fs.FileMode) error {
	switch {
	case slices.Contains(kubeletFolders, path) || path == hostEtc:
		return nil
	case kind == fs.ModeDir:
		return p.addFolder(path)
	case kind == fs.ModeSymlink:
		target, err := os.Readlink(p.onHost(path))
		if err != nil {
			return err
		}
		return makeLinkStub(p.onDisk(path), target)
	case filepath.Dir(path) == filepath.Dir(hostEtc):
		// The host replaces files such as resolv.conf by rename. A mount would go on showing the old one.
		// The link is relative, so it also works in a container that mounts /etc elsewhere.
		return makeLinkStub(p.onDisk(path), filepath.Join(filepath.Base(hostEtc), filepath.Base(path)))
	case isClosed(p.onHost(path), unix.R_OK):
		_, err := removeStub(p.onDisk(path))
		return err
	default:
		return p.bindFile(path)
	}
}

func (p *plan) addFolder(path string) error {
	host, disk := p.onHost(path), p.onDisk(path)
	if err := p.makeRoomForFolder(path); err != nil {
		return err
	}
	info, err := os.Lstat(disk)
	inUse := err == nil && !IsStub(info) && hasEntries(disk) // as when a pod made the folder before the host did
	switch {
	case slices.Contains(kernelFolders, path):
	case isClosed(host, unix.X_OK):
		return nil
	case !inUse && !p.merged[path]:
	case !isUsers(host, p.merged[path]) && canList(host):
		return p.merge(path)
	case inUse:
		if err := aside.Move(p.dataDir, disk, "this machine's own "+path+" takes its place on the node"); err != nil {
			return err
		}
	}
	return p.bindFolder(path, path)
}

// makeRoomForFolder clears away a file or link that the disk has where the host has a folder.
func (p *plan) makeRoomForFolder(path string) error {
	info, err := os.Lstat(p.onDisk(path))
	switch {
	case err != nil || info.IsDir():
		return nil //nolint:nilerr // nothing is in the way
	case IsStub(info):
		return os.Remove(p.onDisk(path))
	default:
		return aside.Move(p.dataDir, p.onDisk(path), "the node needs a folder there")
	}
}

func (p *plan) bindFolder(from, to string) error {
	if err := p.makeRoomForFolder(to); err != nil {
		return err
	}
	if err := makeFolderStub(p.onDisk(to)); err != nil {
		return err
	}
	p.binds = append(p.binds, bind{p.onHost(from), p.onDisk(to)})
	return nil
}

func (p *plan) bindFile(path string) error {
	free, err := makeFileStub(p.onDisk(path))
	if free {
		p.binds = append(p.binds, bind{p.onHost(path), p.onDisk(path)})
	}
	return err
}
