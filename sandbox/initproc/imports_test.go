package initproc

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Every container start and exec waits for these imports to initialise.
func TestImportsStayLight(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	allowed := []string{
		"crib/sandbox/caps", "crib/sandbox/fdpass", "crib/sandbox/initproc",
		"github.com/creack/pty", "github.com/opencontainers/runtime-spec/specs-go", "golang.org/x/sys/unix",
		"github.com/cyphar/filepath-securejoin", "github.com/cyphar/filepath-securejoin/internal/consts",
	}
	for path := range strings.FieldsSeq(string(output)) {
		first, _, _ := strings.Cut(path, "/")
		heavy := strings.Contains(first, ".") || slices.Contains([]string{"crib", "crypto", "net", "regexp", "log"}, first)
		if heavy && !slices.Contains(allowed, path) {
			t.Errorf("init imports %s", path)
		}
	}
}
