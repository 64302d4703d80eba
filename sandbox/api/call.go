package api

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"

	"crib/internal/cause"
)

// prefix carries the protocol's version. A change that an older node or command
// would misread needs a new one. "crib down" uses signals alone, so any release
// can stop any other.
const prefix = "/v1/"

// ErrDown is wrapped when no node answers on the socket.
var ErrDown = cause.Unavailable.Errorf("the sandbox is not running")

// Client calls one node.
type Client struct {
	socket string
	http   http.Client
}

// NewClient connects at the first call.
func NewClient(socket string) *Client {
	c := &Client{socket: socket}
	c.http.Transport = &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx) },
		MaxIdleConnsPerHost: 16,
	}
	return c
}

func (c *Client) dial(ctx context.Context) (*net.UnixConn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.socket)
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", ErrDown, err)
	}
	return conn.(*net.UnixConn), nil
}

// failure is the body of a reply whose status is not 200.
type failure struct {
	Kind    cause.Kind
	Message string
}

func newRequest[Req any](ctx context.Context, name string, request Req) (*http.Request, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://node"+prefix+name, bytes.NewReader(body))
	if baggage := Baggage(ctx); err == nil && baggage != nil {
		r.Header.Set(baggageHeader, base64.StdEncoding.EncodeToString(baggage))
	}
	return r, err
}

func post[Req any](ctx context.Context, c *Client, name string, request Req) (io.ReadCloser, error) {
	httpRequest, err := newRequest(ctx, name, request)
	if err != nil {
		return nil, err
	}
	reply, err := c.http.Do(httpRequest)
	if err != nil {
		return nil, errors.Unwrap(err) // without the URL, which means nothing to a user
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	var f failure
	if json.NewDecoder(reply.Body).Decode(&f) != nil {
		return nil, cause.Unsupported.Errorf("the sandbox runs another release of crib, which has no %s; run \"crib down\" and \"crib up\"", name)
	}
	return nil, f.Kind.Errorf("%s", f.Message)
}

func fail(w http.ResponseWriter, err error) {
	w.WriteHeader(http.StatusInternalServerError)
	_ = json.NewEncoder(w).Encode(failure{cause.Of(err), err.Error()})
}

func route[Req any](mux *http.ServeMux, name string, serve func(context.Context, http.ResponseWriter, Req)) {
	mux.HandleFunc("POST "+prefix+name, func(w http.ResponseWriter, r *http.Request) {
		var request Req
		body, err := io.ReadAll(r.Body) // only past the body's end does net/http notice a hang-up
		if err == nil {
			err = json.Unmarshal(body, &request)
		}
		if err != nil {
			fail(w, cause.Invalid.Errorf("read the %s request: %w", name, err))
			return
		}
		baggage, _ := base64.StdEncoding.DecodeString(r.Header.Get(baggageHeader))
		serve(WithBaggage(r.Context(), baggage), w, request)
	})
}

// Call names a request that has one reply.
type Call[Req, Res any] string

// Do makes the call. Cancelling ctx cancels the handler's.
func (call Call[Req, Res]) Do(ctx context.Context, c *Client, request Req) (reply Res, err error) {
	body, err := post(ctx, c, string(call), request)
	if err != nil {
		return reply, err
	}
	defer body.Close()
	return reply, json.NewDecoder(body).Decode(&reply)
}

// Handle serves the call.
func (call Call[Req, Res]) Handle(mux *http.ServeMux, handler func(context.Context, Req) (Res, error)) {
	route(mux, string(call), func(ctx context.Context, w http.ResponseWriter, request Req) {
		if reply, err := handler(ctx, request); err != nil {
			fail(w, err)
		} else {
			_ = json.NewEncoder(w).Encode(reply)
		}
	})
}

// Feed names a request that is answered with messages until one side leaves.
type Feed[Req, Msg any] string

// Follow yields the messages, and at last an error.
func (feed Feed[Req, Msg]) Follow(ctx context.Context, c *Client, request Req) iter.Seq2[Msg, error] {
	return func(yield func(Msg, error) bool) {
		body, err := post(ctx, c, string(feed), request)
		if err != nil {
			var none Msg
			yield(none, err)
			return
		}
		defer body.Close()
		for decoder := json.NewDecoder(body); ; {
			var message Msg
			if err := decoder.Decode(&message); !yield(message, err) || err != nil {
				return
			}
		}
	}
}

// Handle serves the feed.
func (feed Feed[Req, Msg]) Handle(mux *http.ServeMux, messages func(context.Context, Req) iter.Seq[Msg]) {
	route(mux, string(feed), func(ctx context.Context, w http.ResponseWriter, request Req) {
		for message := range messages(ctx, request) {
			if json.NewEncoder(w).Encode(message) != nil || http.NewResponseController(w).Flush() != nil {
				return
			}
		}
	})
}
