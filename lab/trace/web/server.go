// Package web shows a trace as a sequence diagram in a browser, live or from one saved file.
// Read server.go first. The page's own code starts in page/main.js.
package web

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"iter"
	"net"
	"net/http"
	"net/url"
	"slices"
	"time"

	"crib/lab/trace"
)

// Source is called once for each page that connects. It yields batches, the past first.
// It ends for a saved trace, and ends with an error when the sandbox stops.
type Source func(ctx context.Context) iter.Seq2[[]trace.Event, error]

// Server serves the page on loopback, to whoever has its URL.
type Server struct {
	listener net.Listener
	token    string
}

// Listen takes a port of 127.0.0.1, or a free one for 0.
func Listen(port uint16) (*Server, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, fmt.Errorf("serve the trace's page: %w", err)
	}
	return &Server{listener, rand.Text()}, nil
}

// URL has the token in it. A cookie would not do: browsers send those to every port of a host.
func (s *Server) URL() string { return fmt.Sprintf("http://%s/?token=%s", s.listener.Addr(), s.token) }

// Serve returns nil when ctx ends.
func (s *Server) Serve(ctx context.Context, source Source) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", servePage)
	mux.HandleFunc("GET /events", source.serve)
	server := &http.Server{Handler: s.authorize(mux), ReadHeaderTimeout: 10 * time.Second}
	stop := context.AfterFunc(ctx, func() { server.Close() })
	defer stop()
	err := server.Serve(s.listener)
	if ctx.Err() == nil {
		return fmt.Errorf("serve the trace's page: %w", err)
	}
	return nil
}

// authorize keeps out other users, and other sites in this user's browser.
// Host may have any port, so that the page works through "ssh -L".
func (s *Server) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		host := (&url.URL{Host: r.Host}).Hostname()
		origin := r.Header.Get("Origin")
		switch {
		case host != "127.0.0.1" && host != "localhost":
			http.Error(w, "The Host must be 127.0.0.1 or localhost.", http.StatusForbidden)
		case origin != "" && origin != "http://"+r.Host:
			http.Error(w, "A page of another Origin may not read the trace.", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("token")), []byte(s.token)) != 1:
			http.Error(w, "The token is missing or wrong. Open the whole URL that crib trace printed.",
				http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func servePage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'") // browsers ignore this in a <meta> policy
	head, tail := page(true)
	fmt.Fprint(w, head, tail)
}

// serve sends server-sent events: any number of "batch", then "complete" or "gone".
// A write fails only when the page has left, and that ends the request's context too.
func (source Source) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for batch, err := range source(r.Context()) {
		if err != nil {
			_ = send(w, "gone", err.Error())
			return
		}
		for part := range slices.Chunk(batch, BatchEvents) {
			if err := send(w, "batch", markSecrets(part)); err != nil {
				return
			}
		}
		if err := http.NewResponseController(w).Flush(); err != nil {
			return
		}
	}
	_ = send(w, "complete", "")
}

func send[T string | []trace.Event](w http.ResponseWriter, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", name, data)
	return err
}
