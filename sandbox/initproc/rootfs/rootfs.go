// Package rootfs is the part of init that builds a container's file system. It is
// separate from package initproc so that an exec need not wait for its imports to initialise.
//
// Read buildRoot in root.go first. mount.go makes each mount, target.go finds its place,
// and mountpoint.go makes that place where a volume lacks it.
package rootfs

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/sandbox/initproc"
)

// InitName is the value of argv[0] for a container's first process.
const InitName = "crib-init"

// Root is the part of an OCI spec that describes the file system.
type Root struct {
	specs.Root
	Mounts        []specs.Mount
	Propagation   string
	MaskedPaths   []string
	ReadonlyPaths []string
	Console       bool
}

// Describe encodes the file system of a spec, for initproc.Config.Root.
func Describe(spec *specs.Spec) (string, error) {
	text, err := json.Marshal(Root{
		Root: *spec.Root, Mounts: spec.Mounts, Propagation: spec.Linux.RootfsPropagation,
		MaskedPaths: spec.Linux.MaskedPaths, ReadonlyPaths: spec.Linux.ReadonlyPaths, Console: spec.Process.Terminal,
	})
	return string(text), err
}

// This runs later than package initproc's init function, but before the slow ones
// of gRPC and the Kubernetes types. A test guards the imports to keep it so.
func init() {
	if os.Args[0] == InitName {
		initproc.Main(enter)
	}
}

// enter is the initproc.Enter of a container's main process.
func enter(config initproc.Config) ([]int, error) {
	var root Root
	if err := json.Unmarshal([]byte(config.Root), &root); err != nil {
		return nil, fmt.Errorf("read the root's description: %w", err)
	}
	namespace, err := buildRoot(root, config.Dir)
	return []int{namespace}, err
}
