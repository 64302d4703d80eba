package machine

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"crib/sandbox/api"
)

// invocation is how the kubelet was started. Its flags lead to its settings, which some events depend on.
type invocation api.Command

// runKubelet serves RunKubelet, and keeps its command in m.invocation for as long as the call lasts.
func (m *machine) runKubelet(
	ctx context.Context, command api.Command, fds []int, signals <-chan syscall.Signal,
) (Exit, error) {
	current := invocation(command)
	m.invocation.Store(&current)
	defer m.invocation.CompareAndSwap(&current, nil)
	return m.kubelet.run(ctx, command, fds, signals)
}

// flag returns the value of a flag such as "--config", or "". As for the kubelet, the last one counts.
func (i invocation) flag(name string) (value string) {
	args := api.Command(i).Argv()
	for n, arg := range args {
		if rest, ok := strings.CutPrefix(arg, name+"="); ok {
			value = rest
		} else if arg == name && n+1 < len(args) {
			value = args[n+1]
		}
	}
	return value
}

// pathFlag is flag for one that names a file. It returns an absolute path, or "".
func (i invocation) pathFlag(name string) string {
	path := i.flag(name)
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(string(i.Dir), path)
}

// getenv returns the value of the first of these variables that has one.
func (i invocation) getenv(names ...string) string {
	env := api.Command(i).Environ()
	for _, name := range names {
		n := slices.IndexFunc(env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
		if n >= 0 && env[n] != name+"=" {
			return env[n][len(name)+1:]
		}
	}
	return ""
}
