//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"testing"
)

// healthy checks that an old connection still echoes, and that a new one is answered.
func (f forwarder) healthy() func(after string) {
	bystander := f.dial("echo")
	echoes := bufio.NewReader(bystander)
	return func(after string) {
		f.t.Helper()
		must(fmt.Fprintln(bystander, after))(f.t)
		equal(f.t, "echo", must(echoes.ReadString('\n'))(f.t), after+"\n")
		contains(f.t, string(must(io.ReadAll(f.dial("hi")))(f.t)), "hi from pod-")
	}
}

func TestForwardSurvivesEachConnectionsFate(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		pod, _ := s.serve(podConfig())
		f := s.forward(pod)
		healthy := f.healthy()

		equal(t, "download", digestOf(f.dial("noise 30000000")), digestOf(noise(30000000)))

		_, _ = io.ReadAll(f.dial("reset"))
		healthy("a reset")

		counted := f.dial("count")
		must(io.Copy(counted, noise(30000000)))(t)
		check(t, counted.CloseWrite())
		equal(t, "the reply after a half-close", string(must(io.ReadAll(counted))(t)), "30000000\n")

		abandoned := f.dial("noise 200000000")
		must(io.CopyN(io.Discard, abandoned, 1<<20))(t)
		abandoned.Close()
		healthy("an abandoned download")

		for range 6 { // more than spdystream has workers
			_, _ = io.Copy(f.dial("early"), noise(8<<20))
		}
		healthy("early replies to uploads")

		_, err := io.Copy(f.dial("deaf"), noise(1<<30))
		if err == nil {
			t.Error("a pod that reads nothing took a gigabyte")
		}
		healthy("an upload that the pod does not read")
	})
}

func TestForwardRefusalAndIPv6(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		pod := s.runPod(podConfig())
		f := s.forward(pod)
		reply, _ := io.ReadAll(f.dial("hi"))
		equal(t, "the reply of a closed port", string(reply), "")
		contains(t, s.crib("logs").ok(), "connection refused")

		s.awaitLog(s.startIn(pod, containerConfig("exec workload serve [::1]:80")), "listening")
		f.healthy()("a refusal")
	})
}

func TestForwardToAPodThatIsGone(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		pod, _ := s.serve(podConfig())
		address := fmt.Sprint("127.0.0.1:", freePort())
		client := s.crictl("port-forward", "--transport", s.transport, pod, address[len("127.0.0.1:"):]+":80")
		client.stdout.await(t, "Forwarding from")
		open := forwarder{t: t, address: address}.dial("echo\nping")
		must(io.ReadFull(open, make([]byte, 5)))(t)

		s.removePod(pod)
		if _, err := io.ReadAll(open); os.IsTimeout(err) {
			t.Error("a connection outlived its pod")
		}
		forwarder{t: t, address: address}.dial("hi")
		client.fails(1, "the pod is no longer running")
	})
}
