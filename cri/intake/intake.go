// Package intake is how crib's commands bring images into the server's store. The
// CRI is not enough for them: its pull reports no progress, and it has no load.
//
// Hanging up cancels the job. Read intake.go, then client.go and server.go.
package intake

import (
	"crib/images"
	"crib/internal/cause"
	"crib/internal/rpc"
)

const (
	// pull takes an image's name.
	pull rpc.Feed[string, pullUpdate] = "PullImage"
	// load takes its source as an open file, because a path such as /dev/stdin
	// or /run/x means something else inside the sandbox.
	load rpc.FileCall[rpc.None, []Image] = "LoadImages"
)

// pullUpdate has one field set. The last update has Image or Error.
type pullUpdate struct {
	Progress *images.Progress `json:",omitempty"`
	Image    *Image           `json:",omitempty"`
	Error    *cause.Remote    `json:",omitempty"`
}

// Image is one that has been stored.
type Image struct {
	ID   string
	Tags []string
}
