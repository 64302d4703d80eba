package intake

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"os"
	"sync"
	"syscall"

	"crib/images"
	"crib/internal/cause"
	"crib/internal/rpc"
)

// Server answers the commands' pulls and loads.
type Server struct {
	Store *images.Store
	// Intercept runs each job, as a gRPC interceptor runs each call.
	Intercept func(name string, job func() error) error
}

// Handler serves both calls.
func (s Server) Handler() http.Handler {
	mux := http.NewServeMux()
	pull.Handle(mux, s.pull)
	load.Handle(mux, s.load)
	return mux
}

func (s Server) pull(ctx context.Context, name string) iter.Seq[pullUpdate] {
	return func(yield func(pullUpdate) bool) {
		var mu sync.Mutex // layers report their progress from several goroutines
		connected := true
		send := func(update pullUpdate) {
			mu.Lock()
			defer mu.Unlock()
			connected = connected && yield(update)
		}
		var image images.Image
		err := s.Intercept(string(pull), func() (err error) {
			progress := func(p images.Progress) { send(pullUpdate{Progress: &p}) }
			image, err = s.Store.Pull(ctx, name, images.Credentials{}, progress)
			return err
		})
		if err != nil {
			send(pullUpdate{Error: cause.Export(err)})
			return
		}
		send(pullUpdate{Image: &Image{image.ID, image.Tags}})
	}
}

func (s Server) load(ctx context.Context, _ rpc.None, fds []int, _ <-chan syscall.Signal) ([]Image, error) {
	if len(fds) != 1 {
		return nil, cause.Invalid.Errorf("a load takes one file, and this has %d", len(fds))
	}
	source := os.NewFile(uintptr(fds[0]), "the source")
	defer source.Close()
	var loaded []Image
	err := s.Intercept(string(load), func() error {
		stored, err := s.loadFrom(ctx, source)
		for _, image := range stored {
			loaded = append(loaded, Image{image.ID, image.Tags})
		}
		return err
	})
	return loaded, err
}

func (s Server) loadFrom(ctx context.Context, source *os.File) ([]images.Image, error) {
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
