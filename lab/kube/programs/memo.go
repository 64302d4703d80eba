package programs

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// A memo remembers the version of one program for as long as its file is
// unchanged, since asking takes a tenth of a second. The zero memo forgets.
type memo struct {
	file  string
	stamp string
}

func memoOf(path string) memo {
	cache, err := openCache()
	var stat unix.Stat_t
	if err != nil || !isItself(path) || unix.Stat(path, &stat) != nil {
		return memo{}
	}
	return memo{
		file:  filepath.Join(string(cache), "versions", fmt.Sprintf("%x", sha256.Sum256([]byte(path)))),
		stamp: fmt.Sprintf("%d:%d:%d:%d", stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano()),
	}
}

// isItself tells a program from a version manager's stand-in, whose answer
// changes while its file does not: a script, or a link to another name.
func isItself(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.Base(target) != filepath.Base(path) {
		return false
	}
	f, err := os.Open(target)
	if err != nil {
		return false
	}
	defer f.Close()
	magic := make([]byte, len(elf.ELFMAG))
	_, err = io.ReadFull(f, magic)
	return err == nil && string(magic) == elf.ELFMAG
}

func (m memo) recall() (v Version, ok bool) {
	text, err := os.ReadFile(m.file)
	if err != nil {
		return v, false
	}
	_, err = fmt.Sscanf(string(text), m.stamp+" %d.%d.%d\n", &v.Major, &v.Minor, &v.Patch)
	return v, err == nil
}

// keep may fail at no cost but time, as it does in a read-only home.
func (m memo) keep(v Version) {
	if m.file == "" {
		return
	}
	err := os.MkdirAll(filepath.Dir(m.file), 0o700)
	if err == nil {
		err = renameio.WriteFile(m.file, fmt.Appendln(nil, m.stamp, v), 0o600)
	}
	if err != nil {
		slog.Debug("cannot remember a program's version", "error", err)
	}
}
