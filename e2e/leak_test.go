//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
)

// footprint is what the node holds.
type footprint struct{ goroutines, descriptors, heap int }

func (s *sandbox) footprint() footprint {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", filepath.Join(s.dir, "run/crib/default/node.sock"))
	}}}
	figure := func(profile, pattern string) int {
		reply := must(client.Get("http://node/debug/pprof/" + profile))(s.t) //nolint:bodyclose // on the next line
		defer reply.Body.Close()
		return must(strconv.Atoi(string(regexp.MustCompile(pattern).FindSubmatch(must(io.ReadAll(reply.Body))(s.t))[1])))(s.t)
	}
	return footprint{
		goroutines:  figure("goroutine?debug=1", `total (\d+)`),
		descriptors: must(strconv.Atoi(s.crib("shell", "--", "sh", "-c", "ls /proc/1/fd | wc -l").ok()))(s.t),
		heap:        figure("heap?debug=1&gc=1", `HeapAlloc = (\d+)`),
	}
}

// awaitFootprint allows for the server's idle connections to the node, of which it keeps 16.
func (s *sandbox) awaitFootprint(before footprint) {
	s.t.Helper()
	var now footprint
	defer func() { s.t.Logf("the node held %+v before, and %+v after", before, now) }()
	eventually(s.t, "the node to let go", func() bool {
		now = s.footprint()
		return now.goroutines <= before.goroutines+16 && now.descriptors <= before.descriptors+16 && now.heap <= before.heap+(1<<20)
	})
}

// Not parallel: it would starve the tests that have time limits.
func TestManySessionsLeaveNothing(t *testing.T) {
	s := exclusiveSandbox(t)
	s.up()
	s.pull(busybox)
	pod, id := s.serve(podConfig())
	talker := s.startIn(pod, containerConfig("while :; do echo tick; sleep 0.05; done"))
	twoHundred := func() {
		var finish []func()
		round, endRound := context.WithCancel(s.ctx)
		view := *s
		view.ctx = round
		for i := range 200 {
			s := streamer{&view, []string{"spdy", "websocket"}[i%2]}
			stdin, keys := io.Pipe()
			var stdout output
			switch i / 2 % 5 {
			case 0:
				conn := s.forward(pod).dial("echo\nx")
				must(conn.Read(make([]byte, 1)))(t)
				finish = append(finish, func() { conn.Close() })
			case 1:
				s.attach(talker, streams{Stdout: &stdout})
				finish = append(finish, func() { stdout.await(t, "tick") })
			case 2: // its client hangs up
				s.exec(id, "echo up; cat", streams{Stdin: stdin, Stdout: &stdout, Tty: true})
				finish = append(finish, func() { stdout.await(t, "up") })
			default:
				session := s.exec(id, "read n; exit $n", streams{Stdin: stdin, Stdout: &stdout, Stderr: io.Discard})
				finish = append(finish, func() {
					must(fmt.Fprintln(keys, i))(t)
					equal(t, "exit code", session.code(), i)
				})
			}
			context.AfterFunc(round, func() { keys.Close() })
		}
		for _, f := range finish {
			f()
		}
		endRound()
	}

	// The trace's ring grows until it is full, so memory counts only from then on.
	before := s.footprint()
	for range 5 {
		twoHundred()
	}
	s.awaitFootprint(footprint{before.goroutines, before.descriptors, math.MaxInt32})
	s.footprint() // a pool is emptied by the second collection
	before.heap = s.footprint().heap
	for range 10 {
		twoHundred()
	}
	s.awaitFootprint(before)
}
