// Package version says which release this binary is.
package version

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// release is set by scripts/release, through the linker.
var release string

// String returns a semantic version, which the kubelet requires. Outside a release,
// the go command derives it from the repository's tags, where it has a repository.
func String() string {
	var derived string
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		derived = info.Main.Version[1:]
	}
	return cmp.Or(release, derived, "0.0.0-dev")
}
