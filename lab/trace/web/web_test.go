package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"crib/lab/calls"
	"crib/lab/trace"
)

func TestGlossaryHasTwoSentencesForEverything(t *testing.T) {
	var glossary struct{ Methods, Frames, Streams, Transports, Actions, Others map[string]string }
	if err := json.Unmarshal([]byte(read("glossary.json")), &glossary); err != nil {
		t.Fatal(err)
	}
	sentenceEnd := regexp.MustCompile(`\.( |$)`)
	covers := func(texts map[string]string, names ...string) {
		if len(texts) != len(names) {
			t.Errorf("%d entries for %q", len(texts), names)
		}
		for _, name := range names {
			if len(sentenceEnd.FindAllString(texts[name], -1)) != 2 {
				t.Errorf("%s: %q is not two sentences", name, texts[name])
			}
		}
	}
	covers(glossary.Methods, slices.DeleteFunc(calls.Names(), calls.IsRequest)...)
	covers(glossary.Frames, "open", "accept", "data", "resize", "status", "close", "reset", "ping", "pong", "goodbye", "control")
	covers(glossary.Streams, "stdin", "stdout", "stderr", "error", "resize", "data")
	covers(glossary.Transports, "spdy", "websocket", "tunnel")
	covers(glossary.Others, "request", "offer", "answer", "polling", string(trace.Session), string(trace.Step), string(trace.Fault), string(trace.Node), string(trace.Missed),
		string(trace.Notice), string(trace.Log))
	covers(glossary.Actions, trace.Namespaces, trace.Address, trace.Released, trace.Mounted, trace.Unmounted, trace.Started, trace.Exited,
		trace.Unanswered, trace.Answered, trace.ExecStarted, trace.ExecExited, trace.Attached, trace.Detached, trace.Dialled,
		trace.KubeletStarted, trace.KubeletEnded, trace.ServerStarted, trace.ServerEnded, trace.SandboxStopped, trace.NodeStopped, trace.Jumped, trace.Arrived,
		trace.Added, trace.Status, trace.Deleting, trace.Deleted)
}

// serve runs a server whose source yields one event, and then the error if there is one.
func serve(t *testing.T, last error) *Server {
	server, err := Listen(0)
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() {
		done <- server.Serve(t.Context(), func(context.Context) iter.Seq2[[]trace.Event, error] {
			return func(yield func([]trace.Event, error) bool) {
				if yield([]trace.Event{{Kind: trace.Step, Text: "private\n\nevent: complete"}}, nil) && last != nil {
					yield(nil, last)
				}
			}
		})
	}()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error("Serve after its context ended:", err)
		}
	})
	return server
}

func get(t *testing.T, url, host, origin string) (status int, body string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	if request.Host = host; origin != "" {
		request.Header.Set("Origin", origin)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(data)
}

func TestGuards(t *testing.T) {
	server := serve(t, nil)
	own := server.listener.Addr().String()
	for _, test := range []struct{ token, host, origin, refusal string }{
		{server.token, own, "", ""},
		{server.token, own, "http://" + own, ""},
		{server.token, "localhost:8000", "http://localhost:8000", ""},
		{"", own, "", "token"},
		{server.token[1:], own, "", "token"},
		{server.token, "other.test", "", "Host"},
		{server.token, "localhost.other.test", "http://localhost.other.test", "Host"},
		{server.token, own, "http://other.test", "Origin"},
		{server.token, own, "http://127.0.0.1:1", "Origin"},
		{server.token, own, "null", "Origin"},
	} {
		want := http.StatusOK
		if test.refusal != "" {
			want = http.StatusForbidden
		}
		for _, path := range []string{"/", "/events"} {
			status, body := get(t, "http://"+own+path+"?token="+test.token, test.host, test.origin)
			if status != want || !strings.Contains(body, test.refusal) {
				t.Errorf("%s with %+v: got %d %.100q", path, test, status, body)
			}
		}
	}
}

func TestFeedSaysHowItEnded(t *testing.T) {
	for want, last := range map[string]error{"complete\ndata: \"\"": nil, "gone\ndata: \"it stopped\"": errors.New("it stopped")} {
		_, body := get(t, strings.Replace(serve(t, last).URL(), "/?", "/events?", 1), "", "")
		if parts := strings.Split(body, "\n\n"); len(parts) != 3 || !strings.Contains(parts[0], "private") || parts[1] != "event: "+want {
			t.Errorf("got %q, want a batch and then %q", body, want)
		}
	}
}
