// Package cause sorts errors into the few kinds that a caller can act on. A
// kind crosses from the node to the server, which turns it into a gRPC code.
package cause

import (
	"context"
	"errors"
	"fmt"
	"syscall"
)

// Kind is what went wrong, apart from the details. errors.Is matches it.
type Kind string

const (
	Internal    Kind = "internal"
	Invalid     Kind = "invalid"     // no state of the sandbox makes this request right
	NotFound    Kind = "not found"   // the object does not exist
	Exists      Kind = "exists"      // a name or port is taken
	WrongState  Kind = "wrong state" // the object, or the host, does not allow it now
	Exhausted   Kind = "exhausted"
	Unsupported Kind = "unsupported"
	Timeout     Kind = "timeout"
	Canceled    Kind = "canceled"
	Denied      Kind = "denied"
	Unavailable Kind = "unavailable"
	Corrupt     Kind = "corrupt"
)

func (k Kind) Error() string { return string(k) }

// Errorf is fmt.Errorf for an error of kind k. The kind adds nothing to the text.
func (k Kind) Errorf(format string, args ...any) error {
	return &sorted{k, fmt.Errorf(format, args...)}
}

type sorted struct {
	kind Kind
	error
}

func (e *sorted) Unwrap() []error { return []error{e.kind, e.error} }

// Of returns the outermost kind in err, else the kind that its cause implies.
func Of(err error) Kind {
	if kind, ok := errors.AsType[Kind](err); ok {
		return kind
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	case errors.Is(err, context.Canceled):
		return Canceled
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EMFILE):
		return Exhausted
	}
	return Internal
}

// Table gives kinds to the errors of a package that does not use them.
type Table map[error]Kind

// Sort returns err with the kind of the table's entry that it wraps, if any.
func (t Table) Sort(err error) error {
	for sentinel, kind := range t {
		if errors.Is(err, sentinel) {
			return &sorted{kind, err}
		}
	}
	return err
}
