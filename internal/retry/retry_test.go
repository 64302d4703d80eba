package retry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// handlerTransport needs no socket, so that a test can run on synctest's clock.
type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

func TestWhatIsRepeatedAndWhen(t *testing.T) {
	for _, c := range []struct {
		status, failures int
		retryAfter       string
		want, requests   int
		wait             time.Duration // at least, and less than a second more
	}{
		{408, 1, "", 200, 2, firstDelay},
		{500, 1, "soon", 200, 2, firstDelay},
		{502, 4, "", 200, 5, 3 * time.Second},
		{503, 9, "", 503, 5, 3 * time.Second},
		{429, 2, "7", 200, 3, 14 * time.Second},
		{503, 1, "Sat, 01 Jan 2000 00:00:30 GMT", 200, 2, 30 * time.Second},
		{429, 1, "3600", 429, 1, 0},
		{429, 1, "99999999999999999999999", 429, 1, 0},
		{429, 2, "60", 429, 2, time.Minute}, // a second wait would pass the deadline
		{404, 1, "1", 404, 1, 0},
		{401, 1, "", 401, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			requests, start := 0, time.Now()
			server := handlerTransport(func(w http.ResponseWriter, r *http.Request) {
				requests++
				if body, _ := io.ReadAll(r.Body); string(body) != "form" {
					t.Errorf("%v: request %d has the body %q", c, requests, body)
				}
				if requests <= c.failures {
					w.Header().Set("Retry-After", c.retryAfter)
					w.WriteHeader(c.status)
				}
			})
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
			defer cancel()
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader("form"))
			response, err := Transport{server, time.Second}.RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			waited := time.Since(start)
			if response.StatusCode != c.want || requests != c.requests || waited < c.wait || waited >= c.wait+time.Second {
				t.Errorf("%v: got %d after %d requests and %s", c, response.StatusCode, requests, waited)
			}
		})
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	server := handlerTransport(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTooManyRequests)
		cancel()
	})
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
	_, err := Transport{server, time.Minute}.RoundTrip(request) //nolint:bodyclose // there is none
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// cutWriter breaks the connection after some bytes of the body.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	w.ResponseWriter.(http.Flusher).Flush()
	if n < len(p) {
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func TestResume(t *testing.T) {
	const content = "the quick brown fox jumps over the lazy dog"
	for name, c := range map[string]struct {
		asRange func(asked string) string
		bytes   func(request int) int
		want    string
	}{
		"many cuts":   {func(s string) string { return s }, func(int) int { return 3 }, content},
		"no ranges":   {func(string) string { return "" }, func(i int) int { return 20 * i }, content},
		"no progress": {func(string) string { return "" }, func(int) int { return 3 }, "cut short after 3 bytes"},
		"wrong range": {func(string) string { return "" }, func(int) int { return 3 }, "cut short after 3 bytes"},
	} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			i := int(requests.Add(1))
			r.Header.Set("Range", c.asRange(r.Header.Get("Range")))
			if name == "wrong range" && i > 1 {
				r.Header.Set("Range", "bytes=1-")
			}
			http.ServeContent(cutWriter{w, c.bytes(i)}, r, "", time.Time{}, strings.NewReader(content))
		}))
		defer server.Close()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		response, err := Get(server.Client(), request)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if got := fmt.Sprint(string(body), err); !strings.Contains(got, c.want) || (err == nil) != (c.want == content) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
