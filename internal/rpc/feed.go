package rpc

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
)

// Feed names a request that is answered with messages until one side hangs up.
type Feed[Req, Msg any] string

// Follow yields the messages, and last an error, which is io.EOF if the handler has ended.
func (feed Feed[Req, Msg]) Follow(ctx context.Context, c *Client, request Req) iter.Seq2[Msg, error] {
	return func(yield func(Msg, error) bool) {
		body, err := post(ctx, c, string(feed), request)
		if err != nil {
			var none Msg
			yield(none, err)
			return
		}
		defer body.Close()
		decoder := json.NewDecoder(body)
		for {
			var message Msg
			err := decoder.Decode(&message)
			if !yield(message, err) || err != nil {
				return
			}
		}
	}
}

// Handle serves the feed.
func (feed Feed[Req, Msg]) Handle(mux *http.ServeMux, messages func(context.Context, Req) iter.Seq[Msg]) {
	route(mux, string(feed), func(ctx context.Context, w http.ResponseWriter, request Req) {
		for message := range messages(ctx, request) {
			if err := json.NewEncoder(w).Encode(message); err != nil {
				return
			}
			if err := http.NewResponseController(w).Flush(); err != nil {
				return
			}
		}
	})
}
