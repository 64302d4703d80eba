// Package lessons puts the Markdown files beside it into the binary, for lab/course.
package lessons

import "embed"

// Files are named with their number, a hyphen, and the name under which progress is saved.
//
//go:embed *.md
var Files embed.FS
