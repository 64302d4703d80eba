// Package cause is the one way in which crib says what kind of error it has.
//
// The code that sees a failure gives it a Kind, and callers test that with
// errors.Is. No code reads an error's text. The CRI server turns a kind into a gRPC code.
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
	return k.Wrap(fmt.Errorf(format, args...))
}

// Wrap gives err the kind k, and keeps its text. It returns nil for nil.
func (k Kind) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return &kindError{k, err}
}

type kindError struct {
	kind Kind
	error
}

func (e *kindError) Unwrap() []error { return []error{e.kind, e.error} }

// Of returns the outermost kind in err. If it has none, Of infers one from the underlying error.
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

// Remote is an error in a form that JSON can carry to another process. There,
// errors.Is still matches its kind and its errno.
type Remote struct {
	Kind    Kind
	Errno   syscall.Errno `json:",omitempty"`
	Message string
}

// Export returns err as a Remote, and nil for nil.
func Export(err error) *Remote {
	if err == nil {
		return nil
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return &Remote{Of(err), errno, err.Error()}
}

// Err undoes Export.
func (r *Remote) Err() error {
	if r == nil {
		return nil
	}
	return r.Kind.Wrap(remoteError{r})
}

type remoteError struct{ *Remote }

func (e remoteError) Error() string        { return e.Message }
func (e remoteError) Is(target error) bool { return e.Errno != 0 && target == error(e.Errno) }

// As lets Export find the errno again, when the error goes on to a third process.
func (e remoteError) As(target any) bool {
	errno, ok := target.(*syscall.Errno)
	if ok {
		*errno = e.Errno
	}
	return ok
}
