// Package rootfs is the part of init that builds a container's file system. It is
// apart from package initproc so that an exec need not wait for its imports.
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
}

// Describe returns an initproc.Config's Root.
func Describe(spec *specs.Spec) (string, error) {
	text, err := json.Marshal(Root{*spec.Root, spec.Mounts, spec.Linux.RootfsPropagation, spec.Linux.MaskedPaths, spec.Linux.ReadonlyPaths})
	return string(text), err
}

// This still runs before gRPC and the Kubernetes types initialise. A test guards the imports.
func init() {
	if os.Args[0] == InitName {
		initproc.Main(enter)
	}
}

func enter(config initproc.Config) ([]int, error) {
	var root Root
	if err := json.Unmarshal([]byte(config.Root), &root); err != nil {
		return nil, fmt.Errorf("read the root's description: %w", err)
	}
	namespace, err := buildRoot(root, config.Dir)
	return []int{namespace}, err
}
