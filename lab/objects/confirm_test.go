package objects

import (
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

func podAt(version int64) string {
	return fmt.Sprintf(`{"metadata":{"name":"web","resourceVersion":"%d"}}`, version)
}

func TestAListConfirmsAWatchOnlyOnceThatHasCaughtUp(t *testing.T) {
	var stored atomic.Int64 // the pod's version, which the watch gets only through sent
	sent, listed := make(chan int64), make(chan struct{}, 9)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !r.URL.Query().Has("watch") {
			fmt.Fprintf(w, `{"items":[%s]}`, podAt(stored.Load()))
			listed <- struct{}{}
			return
		}
		for {
			w.(http.Flusher).Flush()
			select {
			case version := <-sent:
				fmt.Fprintf(w, `{"type":"MODIFIED","object":%s}`, podAt(version))
			case <-r.Context().Done():
				return
			}
		}
	}))
	defer server.Close()
	client, err := For("the test's server", &rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	client.resources = []resource{{version: "v1", Singular: "pod", Plural: "pods"}}

	again := make(chan struct{}, 1)
	next, stop := iter.Pull2(client.Confirmed(t.Context(), Ref{Kind: "pod", Name: "web"}, again))
	defer stop()
	var asked time.Time
	want := func(version string, isConfirmed bool) {
		t.Helper()
		seen, err, _ := next()
		if _, got := identify(Ref{Name: "web"}.State(seen.Items)); err != nil || got != version || seen.AsOf.Before(asked) == isConfirmed {
			t.Fatalf("got version %s as of %v after the request, and %v", got, seen.AsOf.Sub(asked), err)
		}
	}
	want("0", true)
	<-listed

	asked = time.Now()
	again <- struct{}{}
	want("0", true) // nothing has changed
	<-listed

	stored.Store(2)
	asked = time.Now()
	again <- struct{}{}
	go func() {
		<-listed
		sent <- 1
		sent <- 2
	}()
	want("1", false)
	want("2", true)
}

func TestStateOfAList(t *testing.T) {
	items := []json.RawMessage{[]byte(`{"a":1}`), []byte(`{"b":2}`)}
	for count, want := range []string{`{"items":[]}`, `{"items":[{"a":1}]}`, `{"items":[{"a":1},{"b":2}]}`} {
		if got := (Ref{Kind: "pods"}).State(items[:count]); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
