package intake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"crib/images"
	"crib/internal/guard"
	"crib/internal/rpc"
)

// Pull has the server at socket pull an image.
func Pull(ctx context.Context, socket, image string, progress func(images.Progress)) ([]Image, error) {
	var connErr error
	for update, err := range pull.Follow(ctx, rpc.NewClient(socket), image) {
		switch {
		case err != nil:
			connErr = err
		case update.Progress != nil:
			progress(*update.Progress)
		case update.Error != nil:
			return nil, update.Error.Err()
		default:
			return []Image{*update.Image}, nil
		}
	}
	return nil, cmp.Or(context.Cause(ctx), serverGone(connErr))
}

// Load has the server at socket load a folder, or an archive from any kind of file.
func Load(ctx context.Context, socket string, source *os.File) ([]Image, error) {
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if !info.IsDir() {
		source, err = pipeFrom(source, cancel)
		if err != nil {
			return nil, err
		}
		defer source.Close()
	}
	loaded, err := load.Do(ctx, rpc.NewClient(socket), rpc.None{}, []*os.File{source}, nil)
	switch {
	case err == nil:
		return loaded, nil
	case errors.Is(err, rpc.ErrDown), errors.Is(err, rpc.ErrNoReply):
		err = serverGone(err)
	}
	return nil, cmp.Or(context.Cause(ctx), err)
}

// pipeFrom copies archive into a new pipe, and returns its read end. That pipe closes when
// this process ends. If the server read the user's own pipe, it could be left waiting for ever.
func pipeFrom(archive io.Reader, fail func(error)) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	guard.Go(func() {
		defer w.Close()
		_, err := io.Copy(w, archive)
		if err != nil && !errors.Is(err, syscall.EPIPE) {
			fail(err)
		}
	})
	return r, nil
}

// serverGone words the error of a connection that failed or broke.
func serverGone(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errors.Is(err, rpc.ErrDown) {
		// Without ErrDown, whose text would say that the whole sandbox is down.
		return fmt.Errorf(`the sandbox's server does not answer (%w); try again, or see "crib logs"`, errno)
	}
	return fmt.Errorf(`the sandbox's server ended before it was done (%w); try again, or see "crib logs"; `+
		`if another release of crib started the sandbox, run "crib down" and "crib up"`, err)
}
