// Package images pulls, loads, unpacks and stores container images.
//
// A registry, an archive and the built-in image each yield a plan: a config and
// a way to read each layer. Every plan then goes the same way:
//
//	blob -> hash -> inflate -> hash -> tmp/x -> settle on the layers below -> layers/name -> index.json
//
// A layer is a directory for overlayfs to stack, with the userxattr option.
// The process may be killed at any step: only what index.json names counts.
package images

import (
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"crib/internal/cause"
)

// Image is a stored image.
type Image struct {
	ID        string   // the digest of the config
	Tags      []string // as in docker.io/library/busybox:latest
	Digests   []string // as in docker.io/library/busybox@sha256:...
	Size      uint64   // unpacked, counting shared layers in full
	Config    v1.Config
	Layers    []string // topmost first, with no repeats, never empty
	HostPaths []string // to bind read-only at the same place; only the built-in image has any
	Pinned    bool     // not worth collecting as garbage; true of the built-in image
}

// Progress tells how many bytes of a layer's blob have arrived.
type Progress struct {
	Layer       string // the blob's digest
	Done, Total int64
}

// Usage is what the unpacked layers take on disk.
type Usage struct {
	Dir           string
	Bytes, Inodes uint64
}

// kindOf returns "" for an error that has no kind yet, such as a fault of the disk.
func kindOf(err error) cause.Kind {
	kind, _ := errors.AsType[cause.Kind](err)
	return kind
}
