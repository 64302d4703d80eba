package rpc

import (
	"context"
	"io"
	"net/http"
)

// Ping returns nil if the server answers. It needs no handler, since "404 page not found" is an answer too.
func (c *Client) Ping(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://crib/ping", nil)
	if err != nil {
		return err
	}
	reply, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	_, err = io.Copy(io.Discard, reply.Body) // so that the connection is used again
	return err
}
