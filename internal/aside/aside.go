// Package aside moves what crib cannot use out of its way, without deleting it: a file
// that a crash has garbled, say, or one that a desktop has left in a folder of crib's.
//
// Each goes to the data folder's set-aside/, with a line in set-aside/why.txt. The
// command that starts a sandbox shows the user the new lines.
package aside

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"
)

// Log is the path of the file that says what was set aside, and why.
func Log(dataDir string) string { return filepath.Join(dataDir, "set-aside", "why.txt") }

// Move sets aside a file or a folder, which must be on the file system of dataDir.
func Move(dataDir, path, why string) error {
	if err := move(dataDir, path, why); err != nil {
		return fmt.Errorf("set aside %s (%s): %w", path, why, err)
	}
	return nil
}

func move(dataDir, path, why string) error {
	parent := filepath.Dir(Log(dataDir))
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	// A folder for each entry, so that it keeps its name and replaces no earlier one.
	dir, err := os.MkdirTemp(parent, time.Now().Format("2006-01-02-"))
	if err != nil {
		return err
	}
	if err := os.Rename(path, filepath.Join(dir, filepath.Base(path))); err != nil {
		_ = os.Remove(dir)
		return err
	}
	slog.Warn("set aside", "path", path, "why", why, "in", dir)
	return Note(dataDir, fmt.Sprintf("set aside %q in %q: %s", path, dir, why))
}

// Note adds a line to the Log. It is for a loss that leaves nothing to move, such as a missing file.
func Note(dataDir, line string) error {
	if err := os.MkdirAll(filepath.Dir(Log(dataDir)), 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(Log(dataDir), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = fmt.Fprintln(log, line)
	return err
}
