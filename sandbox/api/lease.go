package api

import (
	"context"
	"io"
	"net/http"
)

// Lease names a request for something that the node keeps up for as long as the
// caller stays connected. A caller that is killed therefore leaves nothing behind.
type Lease[Req any] string

// Take returns once the thing exists. It lasts until ctx ends.
func (lease Lease[Req]) Take(ctx context.Context, c *Client, request Req) error {
	body, err := post(ctx, c, string(lease), request)
	if err == nil {
		context.AfterFunc(ctx, func() { body.Close() })
	}
	return err
}

// Handle serves the lease.
func (lease Lease[Req]) Handle(mux *http.ServeMux, open func(Req) (io.Closer, error)) {
	route(mux, string(lease), func(ctx context.Context, w http.ResponseWriter, request Req) {
		held, err := open(request)
		if err != nil {
			fail(w, err)
			return
		}
		defer held.Close()
		if http.NewResponseController(w).Flush() == nil {
			<-ctx.Done()
		}
	})
}
