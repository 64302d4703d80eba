// Package rpc is how crib's processes call each other: JSON over HTTP on a unix socket.
//
// A call is declared once, as a typed constant that both ends import:
//
//	const Double rpc.Call[int, int] = "Double"
//	Double.Handle(mux, handler)       // in the server
//	Double.Do(ctx, client, 21)        // in the client
//
// Read call.go first. Feed, Lease, FileCall and OutputCall are variations on it.
package rpc

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"crib/internal/cause"
)

// pathPrefix carries the protocol's version. A change that an older node or command
// would misread needs a new one. "crib down" uses signals alone, so any release
// can stop any other.
const pathPrefix = "/v1/"

// ErrDown is wrapped when nothing listens on the socket.
var ErrDown = cause.Unavailable.Errorf("the sandbox is not running")

// Client calls the process that listens on one socket.
type Client struct {
	socket string
	http   http.Client
}

// NewClient returns a client that connects at its first call.
func NewClient(socket string) *Client {
	c := &Client{socket: socket}
	c.http.Transport = &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx) },
		MaxIdleConnsPerHost: 16,
	}
	return c
}

// Close frees the connections that are kept for later calls.
func (c *Client) Close() { c.http.CloseIdleConnections() }

func (c *Client) dial(ctx context.Context) (*net.UnixConn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.socket)
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrDown, err)
	}
	return conn.(*net.UnixConn), nil
}

func newRequest[Req any](ctx context.Context, name string, request Req) (*http.Request, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://crib"+pathPrefix+name, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if metadata := Metadata(ctx); metadata != nil {
		r.Header.Set(metadataHeader, base64.StdEncoding.EncodeToString(metadata))
	}
	return r, nil
}

// post sends a request, and returns the body of a successful reply.
func post[Req any](ctx context.Context, c *Client, name string, request Req) (io.ReadCloser, error) {
	httpRequest, err := newRequest(ctx, name, request)
	if err != nil {
		return nil, err
	}
	reply, err := c.http.Do(httpRequest)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which means nothing to a user
	}
	if reply.StatusCode != http.StatusOK {
		defer reply.Body.Close()
		return nil, readError(name, reply.Body)
	}
	return reply.Body, nil
}

// readError reads the body of a reply whose status is not 200.
func readError(name string, body io.Reader) error {
	var remote cause.Remote
	if err := json.NewDecoder(body).Decode(&remote); err != nil { // net/http's own "404 page not found"
		return cause.Unsupported.Errorf(
			`the sandbox runs another release of crib, which has no %s; run "crib down" and "crib up"`, name)
	}
	return remote.Err()
}
