package intake

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"syscall"

	"crib/images"
	"crib/internal/fdpass"
)

// Pull has the server at socket pull an image.
func Pull(ctx context.Context, socket, image string, progress func(images.Progress)) ([]Image, error) {
	return call(ctx, socket, request{version, image}, progress)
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
		// Our own pipe ends when we do. The user's could keep the server waiting for good.
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer r.Close()
		go func(archive io.Reader) {
			defer w.Close()
			if _, err := io.Copy(w, archive); err != nil && !errors.Is(err, syscall.EPIPE) {
				cancel(err)
			}
		}(source)
		source = r
	}
	return call(ctx, socket, request{Version: version}, func(images.Progress) {}, int(source.Fd()))
}

func call(ctx context.Context, socket string, r request, progress func(images.Progress), fds ...int) ([]Image, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%w; if another release of crib started the sandbox, run "crib down" and "crib up"`, err)
	} else if err != nil {
		return nil, fmt.Errorf(`the sandbox's server does not answer (%w); try again, or see "crib logs"`, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	err = send(conn, r, fds)
	for updates := json.NewDecoder(conn); err == nil; {
		var u update
		switch err = updates.Decode(&u); {
		case err != nil:
		case u.Progress != nil:
			progress(*u.Progress)
		case u.Result != nil && u.Result.Error != "":
			return nil, cmp.Or(context.Cause(ctx), errors.New(u.Result.Error))
		case u.Result != nil:
			return u.Result.Images, nil
		}
	}
	return nil, cmp.Or(context.Cause(ctx), fmt.Errorf(`the sandbox's server ended before it was done (%w); try again, or see "crib logs"`, err))
}

func send(conn *net.UnixConn, r request, fds []int) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var sendErr error
	if err := raw.Control(func(socket uintptr) { sendErr = fdpass.Send(int(socket), fds...) }); err != nil || sendErr != nil {
		return cmp.Or(err, sendErr)
	}
	return json.NewEncoder(conn).Encode(r)
}
