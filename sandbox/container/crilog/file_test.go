package crilog

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"crib/internal/nstest"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStream(t *testing.T, path string) *Stream {
	log, err := Open(path)
	check(t, err)
	t.Cleanup(log.Close)
	return log.Stream("stdout", false)
}

var header = regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{9}Z stdout `)

// wantLog compares the file, without each line's time and stream.
func wantLog(t *testing.T, path, want string) {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	if got := header.ReplaceAllString(string(text), ""); got != want {
		t.Errorf("got %d bytes that end %q, want %d that end %q",
			len(got), got[max(0, len(got)-80):], len(want), want[max(0, len(want)-80):])
	}
}

// smallDisk has room for 64 KiB, and as much again once the file "filler" is removed.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	check(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=128k"))
	t.Cleanup(func() { check(t, unix.Unmount(dir, 0)) })
	check(t, os.WriteFile(filepath.Join(dir, "filler"), make([]byte, 64<<10), 0o600))
	return dir
}

func TestAFullDiskTearsNoLine(t *testing.T) {
	line, part := strings.Repeat("x", 1000), strings.Repeat("y", MaxEntry)
	for name, c := range map[string]struct{ input, whileFull, then string }{
		"lines":       {strings.Repeat(line+"\n", 100), strings.Repeat("F "+line+"\n", 64<<10/(headerSize+1001)), ""},
		"a long line": {strings.Repeat(part, 6) + "\n", strings.Repeat("P "+part+"\n", 3), "F \n"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := smallDisk(t)
			path := filepath.Join(dir, "0.log")
			stream := openStream(t, path)
			for range 2 {
				stream.Append([]byte(c.input))
				wantLog(t, path, c.whileFull)
			}
			check(t, os.Remove(filepath.Join(dir, "filler")))
			stream.Append([]byte("room\nagain\n"))
			wantLog(t, path, c.whileFull+c.then+"F room\nF again\n")
		})
	}
}

func TestALineTornByAPowerCutIsNotContinued(t *testing.T) {
	const entry = "2026-01-02T15:04:05.000000000Z stdout F old\n"
	for before, kept := range map[string]string{
		entry:                        "F old\n",
		entry[:9]:                    "",
		entry + entry[:9]:            "F old\n",
		entry + entry[:headerSize]:   "F old\n",
		entry + entry[:headerSize+1]: "F old\nF o\n",
	} {
		path := filepath.Join(t.TempDir(), "0.log")
		check(t, os.WriteFile(path, []byte(before), 0o600))
		stream := openStream(t, path)
		stream.Append([]byte("new\n"))
		wantLog(t, path, kept+"F new\n")

		check(t, os.WriteFile(path, []byte(before), 0o600))
		check(t, stream.log.Reopen())
		stream.Append([]byte("reopened\n"))
		wantLog(t, path, kept+"F reopened\n")
	}
}

func TestALinkOrFIFOIsNoLog(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Symlink("elsewhere", filepath.Join(dir, "link")))
	check(t, unix.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	for name, want := range map[string]string{"link": "symbolic link", "fifo": "is a FIFO"} {
		if _, err := Open(filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
