// Package version says which release this binary is.
package version

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// String returns a semantic version, which the kubelet requires. The go command
// derives it from the repository's tags, where it has a repository.
func String() string {
	var stamped string
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		stamped = info.Main.Version[1:]
	}
	return cmp.Or(stamped, "0.0.0-dev")
}
