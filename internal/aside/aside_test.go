package aside

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTwoFilesOfOneNameAreBothKept(t *testing.T) {
	data := t.TempDir()
	path := filepath.Join(data, "index.json")
	for _, content := range []string{"first", "second"} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := Move(data, path, "it is "+content); err != nil {
			t.Fatal(err)
		}
	}
	kept, _ := filepath.Glob(filepath.Join(data, "set-aside", "*", "index.json"))
	var contents []string
	for _, file := range kept {
		content, _ := os.ReadFile(file)
		contents = append(contents, string(content))
	}
	slices.Sort(contents)
	if !slices.Equal(contents, []string{"first", "second"}) {
		t.Errorf("kept %q", contents)
	}
	if log, _ := os.ReadFile(Log(data)); strings.Count(string(log), ": it is ") != 2 {
		t.Errorf("the log is %q", log)
	}
}
