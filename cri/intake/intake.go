// Package intake is how crib's commands bring images into the server's store,
// since the CRI has neither progress nor a load. One connection does one job:
//
//	command                             server
//	one byte, with a load's source -->
//	request                        -->
//	                               <--  update with progress, any number
//	                               <--  update with the result
//
// Hanging up cancels the job. A source goes as a descriptor, because a path such
// as /dev/stdin or /run/x means something else inside the sandbox.
package intake

import "crib/images"

// version changes when an older server or command would misread a message.
const version = 1

type request struct {
	Version int
	Image   string // to pull; a load has a source instead
}

type update struct {
	Progress *images.Progress `json:",omitempty"`
	Result   *result          `json:",omitempty"`
}

type result struct {
	Images []Image
	Error  string
}

// Image is one that has been stored.
type Image struct {
	ID   string
	Tags []string
}
