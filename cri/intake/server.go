package intake

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"crib/images"
	"crib/internal/cause"
	"crib/internal/fdpass"
)

// Server fills a store.
type Server struct {
	Store *images.Store
	// Intercept runs each job, and returns the error to tell the command.
	Intercept func(name string, job func() error) error
}

// Serve lasts as long as the process.
func (s Server) Serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			slog.Warn("cannot accept a pull or a load", "error", err)
			time.Sleep(time.Second) // out of descriptors, which may pass
			continue
		}
		go s.answer(conn.(*net.UnixConn))
	}
}

func (s Server) answer(conn *net.UnixConn) {
	defer conn.Close()
	updates := json.NewEncoder(conn) // a failed write means a hang-up, which cancels the job
	stored, err := s.do(conn, func(p images.Progress) { _ = updates.Encode(update{Progress: &p}) })
	var r result
	if err != nil {
		r.Error = err.Error()
	}
	for _, image := range stored {
		r.Images = append(r.Images, Image{image.ID, image.Tags})
	}
	_ = updates.Encode(update{Result: &r})
}

func (s Server) do(conn *net.UnixConn, progress func(images.Progress)) (stored []images.Image, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	fds, err := fdpass.Receive(raw)
	if err != nil {
		return nil, err
	}
	var source *os.File
	for _, fd := range fds {
		source = os.NewFile(uintptr(fd), "the source")
		defer source.Close()
	}
	var r request
	if err := json.NewDecoder(conn).Decode(&r); err != nil {
		return nil, fmt.Errorf("read the request: %w", err)
	}
	if r.Version != version {
		return nil, cause.Unsupported.Errorf(`the sandbox runs another release of crib; run "crib down" and "crib up"`)
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		cancel()
	}()
	if source != nil {
		err = s.Intercept("LoadImages", func() (err error) {
			stored, err = s.load(ctx, source)
			return err
		})
		return stored, err
	}
	err = s.Intercept("PullImage", func() error {
		image, err := s.Store.Pull(ctx, r.Image, images.Credentials{}, progress)
		stored = []images.Image{image}
		return err
	})
	return stored, err
}

func (s Server) load(ctx context.Context, source *os.File) ([]images.Image, error) {
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return s.Store.LoadArchive(ctx, source)
	}
	root, err := os.OpenRoot(fmt.Sprint("/proc/self/fd/", source.Fd()))
	if err != nil {
		return nil, fmt.Errorf("open the folder: %w", err)
	}
	defer root.Close()
	return s.Store.Load(ctx, root.FS())
}
