//go:build tools

// Package tools pins the programs that the tests drive, apart from the product's own module.
package tools

// critest is a test binary, which a tool directive cannot name. These are its imports.
import (
	_ "sigs.k8s.io/cri-tools/pkg/benchmark"
	_ "sigs.k8s.io/cri-tools/pkg/validate"
)
