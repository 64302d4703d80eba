package images

import "time"

const (
	maxLayers        = 499      // overlayfs stacks at most 500
	maxDocumentBytes = 16 << 20 // of a manifest or a config
	maxIndexDepth    = 4
	maxCandidates    = 8 // how many entries of a multi-platform index to try
	maxZstdWindow    = 128 << 20
	parallelLayers   = 4 // for each pull
)

// limits bound what one layer or archive may cost, since its content is untrusted.
type limits struct {
	bytes         int64 // unpacked
	entries       int64
	nameBytes     int64         // of all names, link targets and xattrs, some of which stay in memory
	idleTimeout   time.Duration // how long a server may send nothing
	helperTimeout time.Duration // how long a credential helper may take
}

var defaultLimits = limits{
	bytes: 128 << 30, entries: 2_000_000, nameBytes: 512 << 20,
	idleTimeout: time.Minute, helperTimeout: 30 * time.Second,
}
