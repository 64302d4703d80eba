package du

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
)

func TestMeasure(t *testing.T) {
	dir, content := t.TempDir(), make([]byte, 1<<20)
	_, _ = rand.Read(content) // which no file system can compress
	file := filepath.Join(dir, "file")
	for _, err := range []error{os.WriteFile(file, content, 0o600), os.Link(file, file+"2"), os.Symlink("/usr", file+"3")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if bytes, inodes := Measure(dir); bytes>>20 != 1 || inodes != 3 {
		t.Errorf("got %d bytes and %d inodes, want about 1 MiB and 3", bytes, inodes)
	}
	if bytes, inodes := Measure(file + "4"); bytes != 0 || inodes != 0 {
		t.Errorf("a missing folder has %d bytes and %d inodes", bytes, inodes)
	}
}
