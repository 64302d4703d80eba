package rootfs

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Every container start waits for these imports to initialise.
func TestImportsStayLight(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	allowed := []string{
		"crib/sandbox/initproc/caps", "crib/internal/fdpass", "crib/sandbox/initproc", "crib/sandbox/initproc/rootfs",
		"github.com/opencontainers/runtime-spec/specs-go", "golang.org/x/sys/unix",
	}
	for path := range strings.FieldsSeq(string(output)) {
		first, _, _ := strings.Cut(path, "/")
		heavy := strings.Contains(first, ".") || slices.Contains([]string{"crib", "crypto", "net", "regexp", "log"}, first) ||
			// Go initialises ready packages in the order of their names, so most of the binary would come before these.
			path == "os/exec" || path == "path/filepath"
		if heavy && !slices.Contains(allowed, path) {
			t.Errorf("init imports %s", path)
		}
	}
}
