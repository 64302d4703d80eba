package images

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"syscall"

	"github.com/containerd/continuity/sysx"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// ConfigFile returns the config of an image for this computer, whose layers have these diff ids, the lowest first.
func ConfigFile(config v1.Config, diffIDs []v1.Hash) ([]byte, error) {
	return json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers", DiffIDs: diffIDs}, Config: config,
	})
}

// WriteLayer writes one of an acquired image's layers as a tar. That is the same each time, but its
// bytes are not those that were pulled, which the store does not keep.
func (s *Store) WriteLayer(w io.Writer, layer string) error {
	e := exporter{tar.NewWriter(w), s.LayerDir(layer), map[uint64]string{}}
	if err := fs.WalkDir(os.DirFS(e.dir), ".", e.add); err != nil {
		return fmt.Errorf("export the layer in %s: %w", e.dir, err)
	}
	return e.Close()
}

type exporter struct {
	*tar.Writer
	dir   string
	names map[uint64]string // of the files with several links, by inode
}

func (e exporter) add(name string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	if info.Mode()&fs.ModeCharDevice != 0 { // every device in a layer is a whiteout
		return e.WriteHeader(&tar.Header{Name: path.Join(path.Dir(name), whiteoutPrefix+entry.Name())})
	}
	file := e.dir + "/" + name
	header, err := e.header(name, file, info)
	if err != nil {
		return err
	}
	if err := e.WriteHeader(header); err != nil {
		return err
	}
	if header.Size > 0 {
		return e.copy(file)
	}
	if opaque, _ := sysx.LGetxattr(file, opaqueXattr); string(opaque) == "y" {
		return e.WriteHeader(&tar.Header{Name: path.Join(name, opaqueMarker)})
	}
	return nil
}

func (e exporter) header(name, file string, info fs.FileInfo) (*tar.Header, error) {
	target, _ := os.Readlink(file) // only a link has one
	header, err := tar.FileInfoHeader(unnamed{info}, target)
	if err != nil {
		return nil, err
	}
	header.Name, header.PAXRecords = name, map[string]string{}
	if stat := info.Sys().(*syscall.Stat_t); stat.Nlink > 1 && !info.IsDir() {
		if first, isKnown := e.names[stat.Ino]; isKnown {
			header.Typeflag, header.Linkname, header.Size = tar.TypeLink, first, 0
		} else {
			e.names[stat.Ino] = name
		}
	}
	xattrs, _ := sysx.LListxattr(file) // the file system may have none
	for _, xattr := range xattrs {
		if value, err := sysx.LGetxattr(file, xattr); err == nil && allowedXattr(xattr) {
			header.PAXRecords["SCHILY.xattr."+xattr] = string(value)
		}
	}
	return header, nil
}

func (e exporter) copy(file string) error {
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(e, content)
	return err
}

// unnamed keeps package tar from looking owners up among the host's users.
type unnamed struct{ fs.FileInfo }

func (unnamed) Uname() (string, error) { return "", nil }
func (unnamed) Gname() (string, error) { return "", nil }
