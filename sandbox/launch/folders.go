package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"crib/internal/aside"
	"crib/sandbox/layout"
)

// prepareFolders makes a sandbox's two folders. It sets aside whatever has a name that crib needs in
// them and is of another kind, such as a folder named crib.log. Other names are left alone.
func prepareFolders(l layout.Layout) error {
	t := tidier{dataDir: l.Data}
	for _, dir := range []string{filepath.Dir(l.Run), l.Run, filepath.Dir(l.Data), l.Data} {
		// A link to nowhere may lead to a disk that is not mounted yet, so that stays an error.
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			t.moveInto(filepath.Dir(dir), dir, "it is not a folder")
		}
	}
	if err := l.Create(); err != nil {
		return err
	}
	// Without this lock, one of two starts could set aside the file that the other has just made.
	// It is on the parent, since the server locks the data folder.
	parent, err := os.Open(filepath.Dir(l.Data))
	if err != nil {
		return err
	}
	defer parent.Close()
	_ = unix.Flock(int(parent.Fd()), unix.LOCK_EX) // NFS refuses it for a folder, and is refused later

	asideLog := aside.Log(l.Data)
	t.want(fs.ModeDir, l.Data, filepath.Dir(asideLog))
	t.want(0, filepath.Dir(asideLog), asideLog)
	t.want(0, "", l.Lock(), l.Clock(), l.Log(), l.Log()+".1")
	t.want(fs.ModeDir, "", l.Images(), l.Pods(), l.Containers(), l.Disk(), l.Kube())
	for _, socket := range []string{l.CRISocket(), l.NodeSocket(), l.ImageSocket()} {
		// Listen replaces anything else. This goes beside the runtime folder, which ends with the node.
		if info, err := os.Lstat(socket); err == nil && info.IsDir() {
			t.moveInto(filepath.Dir(l.Run), socket, "it is not a socket")
		}
	}
	return t.finish()
}

// tidier sets things aside. It goes on after a failure, and reports them all at the end.
type tidier struct {
	dataDir  string
	notes    []string // for aside.Log, which may itself be in need of tidying
	failures []error
}

// want sets aside each path that is not of the given kind, or that the user cannot use.
// They go into the folder parent, or if that is empty, to the usual place.
func (t *tidier) want(kind fs.FileMode, parent string, paths ...string) {
	for _, path := range paths {
		why := whyUnusable(path, kind)
		switch {
		case why == "":
		case parent == "":
			t.failures = append(t.failures, aside.Move(t.dataDir, path, why))
		default:
			t.moveInto(parent, path, why)
		}
	}
}

// whyUnusable returns "" if path is missing or will do. It first gives back permissions that the owner has lost.
func whyUnusable(path string, kind fs.FileMode) string {
	if _, err := os.Lstat(path); err != nil {
		return ""
	}
	name, access := "a plain file", uint32(unix.R_OK|unix.W_OK)
	if kind == fs.ModeDir {
		name, access = "a folder", access|unix.X_OK
	}
	info, err := os.Stat(path)
	if err != nil {
		return "it is a link that leads nowhere"
	}
	if info.Mode().Type() != kind {
		return "it is not " + name
	}
	if !errors.Is(unix.Access(path, access), unix.EACCES) {
		return ""
	}
	// A folder of another owner's could not be moved either, and a pod may have chowned the disk.
	if err := os.Chmod(path, info.Mode()|fs.FileMode(access)<<6); err != nil && kind != fs.ModeDir {
		return "it belongs to another user"
	}
	return ""
}

// moveInto sets path aside in a new folder under parent, for when the usual place is missing or on another disk.
func (t *tidier) moveInto(parent, path, why string) {
	dir, err := os.MkdirTemp(parent, ".set-aside-")
	if err == nil {
		err = os.Rename(path, filepath.Join(dir, filepath.Base(path)))
	}
	if err != nil {
		_ = os.Remove(dir)
		t.failures = append(t.failures, fmt.Errorf("set aside %s (%s): %w", path, why, err))
		return
	}
	t.notes = append(t.notes, fmt.Sprintf("set aside %q in %q: %s", path, dir, why))
}

func (t *tidier) finish() error {
	for _, note := range t.notes {
		t.failures = append(t.failures, aside.Note(t.dataDir, note))
	}
	return errors.Join(t.failures...)
}
