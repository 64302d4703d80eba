package images

import "time"

const (
	maxLayers        = 499 // overlayfs stacks 500
	maxDocumentBytes = 16 << 20
	maxIndexDepth    = 4
	maxCandidates    = 8 // entries of an index to try
	maxZstdWindow    = 128 << 20
	parallelLayers   = 4 // for each pull
)

// limits bound one layer or archive.
type limits struct {
	bytes     int64 // unpacked
	entries   int64
	nameBytes int64         // of all names, link targets and xattrs, some of which stay in memory
	patience  time.Duration // with a silent server
}

var defaultLimits = limits{bytes: 128 << 30, entries: 2_000_000, nameBytes: 512 << 20, patience: time.Minute}
