package images

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
)

const (
	whiteoutPrefix = ".wh."         // the tar entry .wh.NAME deletes NAME from the lower layers
	opaqueMarker   = ".wh..wh..opq" // this entry hides all that the lower layers have in its directory
	aufsPrefix     = ".wh..wh."     // AUFS keeps its own files under such names, in the root
	blockSize      = 4096
)

// An unpacker writes one tar into a private directory. Layers unpack in parallel, so whatever
// depends on lower layers is only recorded in the tree at root, and done later by finish.
type unpacker struct {
	root      *directory
	ids       idMap
	limits    limits
	buffer    []byte
	writeBack bool // start each file on its way to the disk at once, so that a later sync has little to wait for

	lower      stack           // the lower layers, if they are known yet
	notInLayer map[string]bool // the names that resolve looked for in vain in this layer

	entries, bytes, nameBytes     int64 // counted against the limits
	diskBytes, inodes             uint64
	devices                       map[string]bool // skipped, by path
	unmappedOwners, droppedXattrs int
}

func newUnpacker(dir string, ids idMap, limits limits) (*unpacker, error) {
	u := &unpacker{
		root: &directory{path: dir}, ids: ids, limits: limits,
		devices: map[string]bool{}, notInLayer: map[string]bool{},
		diskBytes: blockSize, inodes: 1, // the root itself
	}
	return u, os.Mkdir(dir, 0o700)
}

// unpack reads r to its end, past the end of the tar, since digests cover the padding too.
func (u *unpacker) unpack(r io.Reader) error {
	u.buffer = make([]byte, bufferSize)
	defer func() { u.buffer = nil }()
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err := io.Copy(io.Discard, r)
			return err
		} else if err != nil {
			return err
		}
		if err := u.count(header); err != nil {
			return err
		}
		if err := u.add(header, archive); err != nil {
			if pathErr, ok := err.(*fs.PathError); ok { //nolint:errorlint // the entry's name replaces an outermost path
				err = fmt.Errorf("%s: %w", pathErr.Op, pathErr.Err)
			}
			return fmt.Errorf("entry %.200q: %w", header.Name, err)
		}
	}
}

// count checks an entry's header against the limits, before any of the entry is written.
func (u *unpacker) count(header *tar.Header) error {
	if header.Size > u.limits.bytes-u.bytes {
		return u.limits.tooLarge()
	}
	u.bytes += max(header.Size, 0)
	u.nameBytes += int64(len(header.Name) + len(header.Linkname))
	for key, value := range header.PAXRecords {
		u.nameBytes += int64(len(key) + len(value))
	}
	return u.countEntry()
}

func (u *unpacker) countEntry() error {
	u.entries++
	if u.entries > u.limits.entries {
		return cause.Invalid.Errorf("it has more than the limit of %d entries", u.limits.entries)
	}
	if u.nameBytes > u.limits.nameBytes {
		return cause.Invalid.Errorf("its names and attributes take more than the limit of %d bytes", u.limits.nameBytes)
	}
	return nil
}

func (l limits) tooLarge() error {
	return cause.Invalid.Errorf("it unpacks to more than the limit of %d bytes", l.bytes)
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	name := cleanName(header.Name)
	if name == "/" {
		return nil // as in containerd: this entry tells only of the folder in which tar was run
	}
	parent, err := u.directoryAt(path.Dir(name))
	if err != nil {
		return err
	}
	base := path.Base(name)
	if hidden, found := strings.CutPrefix(base, whiteoutPrefix); found {
		switch {
		case base == opaqueMarker:
			parent.opaque = true
		case hidden == "" || hidden == "." || hidden == "..":
			return errors.New("the whiteout names no file")
		default:
			parent.whiteouts = append(parent.whiteouts, hidden)
		}
		return nil
	}

	target := parent.path + "/" + base
	switch header.Typeflag {
	case tar.TypeDir:
		dir, err := u.subdirectory(parent, base)
		if err != nil {
			return err
		}
		dir.attributes = u.attributesOf(header)
		return nil
	case tar.TypeLink:
		return u.link(parent, base, header.Linkname)
	case tar.TypeChar, tar.TypeBlock:
		return u.skipDevice(parent, base)
	case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
		err = parent.put(base, func() error { return u.writeFile(target, content) })
		u.diskBytes += uint64(header.Size+blockSize-1) / blockSize * blockSize
	case tar.TypeSymlink:
		err = parent.put(base, func() error { return os.NewSyscallError("symlink", unix.Symlink(header.Linkname, target)) })
	case tar.TypeFifo:
		err = parent.put(base, func() error { return os.NewSyscallError("mkfifo", unix.Mkfifo(target, 0o600)) })
	default:
		return fmt.Errorf("unknown type %q", header.Typeflag)
	}
	if err != nil {
		return err
	}
	u.inodes++
	return u.apply(target, u.attributesOf(header))
}

// cleanName makes a name from the tar absolute. As in a container, ".." in the root is the root.
func cleanName(name string) string { return path.Clean("/" + name) }

func (u *unpacker) writeFile(path string, content io.Reader) error {
	// os.OpenFile would spend five more system calls on trying to register the file with Go's poller.
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return os.NewSyscallError("create", err)
	}
	file := os.NewFile(uintptr(fd), path)
	// Hiding ReadFrom makes the copy use our buffer, rather than a new one for each file.
	size, err := io.CopyBuffer(struct{ io.Writer }{file}, content, u.buffer)
	if err != nil {
		file.Close()
		return err
	}
	if u.writeBack && size >= writeBackBytes {
		_ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE) // only a hint: the sync reports any error
	}
	return file.Close()
}

// skipDevice leaves out a device node, which a user namespace cannot create.
// Any earlier or lower file of that name is still removed, as the device would have replaced it.
func (u *unpacker) skipDevice(parent *directory, base string) error {
	u.devices[parent.path+"/"+base] = true
	parent.whiteouts = append(parent.whiteouts, base)
	return parent.remove(base)
}
