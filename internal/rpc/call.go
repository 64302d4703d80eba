package rpc

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"

	"crib/internal/cause"
)

// None is an empty request or reply.
type None struct{}

// Call names a request that has one reply.
type Call[Req, Res any] string

// Do makes the call. Cancelling ctx cancels the handler's context too.
func (call Call[Req, Res]) Do(ctx context.Context, c *Client, request Req) (reply Res, err error) {
	body, err := post(ctx, c, string(call), request)
	if err != nil {
		return reply, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&reply)
	return reply, err
}

// Handle serves the call.
func (call Call[Req, Res]) Handle(mux *http.ServeMux, handler func(context.Context, Req) (Res, error)) {
	route(mux, string(call), func(ctx context.Context, w http.ResponseWriter, request Req) {
		reply, err := handler(ctx, request)
		if err != nil {
			writeError(w, err)
			return
		}
		_ = json.NewEncoder(w).Encode(reply) // fails only if the caller has gone
	})
}

// route decodes each request for name, and passes it to serve.
func route[Req any](mux *http.ServeMux, name string, serve func(context.Context, http.ResponseWriter, Req)) {
	mux.HandleFunc("POST "+pathPrefix+name, func(w http.ResponseWriter, r *http.Request) {
		// net/http watches for the caller's hang-up only once the body has been read to its end.
		body, err := io.ReadAll(r.Body)
		var request Req
		if err == nil {
			err = json.Unmarshal(body, &request)
		}
		if err != nil {
			writeError(w, cause.Invalid.Errorf("read the %s request: %w", name, err))
			return
		}
		metadata, _ := base64.StdEncoding.DecodeString(r.Header.Get(metadataHeader))
		serve(WithMetadata(r.Context(), metadata), w, request)
	})
}

func writeError(w http.ResponseWriter, err error) {
	w.WriteHeader(http.StatusInternalServerError)
	_ = json.NewEncoder(w).Encode(cause.Export(err))
}
