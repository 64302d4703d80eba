package rpc

import (
	"context"
	"io"
	"net/http"

	"crib/internal/guard"
)

// Lease names a request for a resource, such as a listening port, that the server keeps
// open for as long as the caller stays connected. So a caller that is killed leaks nothing.
type Lease[Req any] string

// Take returns once the resource is open. It is closed when ctx ends.
func (lease Lease[Req]) Take(ctx context.Context, c *Client, request Req) error {
	body, err := post(ctx, c, string(lease), request)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, guard.Func(func() { body.Close() }))
	return nil
}

// Handle serves the lease.
func (lease Lease[Req]) Handle(mux *http.ServeMux, open func(Req) (io.Closer, error)) {
	route(mux, string(lease), func(ctx context.Context, w http.ResponseWriter, request Req) {
		resource, err := open(request)
		if err != nil {
			writeError(w, err)
			return
		}
		defer resource.Close()
		if err := http.NewResponseController(w).Flush(); err != nil {
			return
		}
		<-ctx.Done()
	})
}
