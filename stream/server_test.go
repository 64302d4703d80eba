package stream

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestInvalidRequests(t *testing.T) {
	s := NewServer(testRuntime{}, "http://127.0.0.1:1")
	for name, call := range map[string]func() (string, error){
		"no stream":      func() (string, error) { return s.ExecURL("c", []string{"sh"}, Streams{TTY: true}) },
		"no command":     func() (string, error) { return s.ExecURL("c", nil, allStreams) },
		"no container":   func() (string, error) { return s.AttachURL("", allStreams) },
		"tty and stderr": func() (string, error) { return s.AttachURL("c", Streams{Stderr: true, TTY: true}) },
		"port 0":         func() (string, error) { return s.PortForwardURL("p", []int32{0}) },
		"port 65536":     func() (string, error) { return s.PortForwardURL("p", []int32{80, 65536}) },
	} {
		if _, err := call(); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// requestStatus sends one request, and hangs up after the answer's header.
func requestStatus(address string, header http.Header) (int, http.Header) {
	req := must(http.NewRequest(http.MethodGet, address, nil))
	req.Header, req.Close = header, len(header) == 0
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	return resp.StatusCode, resp.Header
}

func spdyOffer(versions ...string) http.Header {
	return http.Header{"Connection": {"Upgrade"}, "Upgrade": {"SPDY/3.1"}, "X-Stream-Protocol-Version": versions}
}

func TestPendingTokensAreLimitedAndExpire(t *testing.T) {
	t.Parallel()
	s := serve(t, testRuntime{})
	var last string
	for range maxPendingTokens {
		last = must(s.PortForwardURL("p", nil))
	}
	if _, err := s.AttachURL("c", allStreams); !errors.Is(err, ErrTooManyPending) {
		t.Fatalf("past the limit: %v", err)
	}
	requestStatus(last, spdyOffer("portforward.k8s.io"))
	_, err := s.AttachURL("c", allStreams)
	check(t, err)

	brief := execURL(t, cat, allStreams, func(d *limits) { d.tokenLifetime = 50 * time.Millisecond })
	eventually(t, "the token to expire", func() bool {
		code, _ := requestStatus(brief, nil)
		return code == http.StatusNotFound
	})
}

func TestTokenWorksOnceInARace(t *testing.T) {
	t.Parallel()
	address := execURL(t, cat, allStreams)
	var won, lost atomic.Int32
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			switch code, _ := requestStatus(address, spdyOffer(v5)); code {
			case http.StatusSwitchingProtocols:
				won.Add(1)
			case http.StatusNotFound:
				lost.Add(1)
			}
		})
	}
	if wg.Wait(); won.Load() != 1 || lost.Load() != 19 {
		t.Fatalf("%d won and %d lost", won.Load(), lost.Load())
	}
}

func TestRefusalsLeaveTheTokenUsable(t *testing.T) {
	t.Parallel()
	address := execURL(t, cat, allStreams)
	for _, c := range []struct {
		name, address string
		header        http.Header
		want          int
	}{
		{"another kind", strings.Replace(address, "/exec/", "/attach/", 1), spdyOffer(v5), http.StatusNotFound},
		{"no upgrade", address, nil, http.StatusBadRequest},
		{"unknown upgrade", address, http.Header{"Connection": {"Upgrade"}, "Upgrade": {"h2c"}}, http.StatusBadRequest},
		{"no version", address, spdyOffer(), http.StatusBadRequest},
		{"unknown version", address, spdyOffer("v9.channel.k8s.io"), http.StatusForbidden},
		{"unknown subprotocol", address, http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Sec-Websocket-Protocol": {"chat"}}, http.StatusForbidden},
	} {
		code, header := requestStatus(c.address, c.header)
		if code != c.want || code == http.StatusForbidden && !slices.Contains(header.Values("X-Accepted-Stream-Protocol-Versions"), v5) {
			t.Errorf("%s: got %d %v, want %d", c.name, code, header, c.want)
		}
	}
	code, header := requestStatus(address, spdyOffer("v9.channel.k8s.io", "v8.channel.k8s.io, v3.channel.k8s.io", v5))
	if code != http.StatusSwitchingProtocols || header.Get("X-Stream-Protocol-Version") != "v3.channel.k8s.io" {
		t.Fatalf("got %d %v, want the client's first known version", code, header)
	}
}
