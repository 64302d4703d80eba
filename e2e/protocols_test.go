//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const echo = "read word; echo out $word; echo err >&2"

func TestOlderSPDYVersions(t *testing.T) {
	s := up(t)
	id := s.start(containerConfig(idle))
	for _, version := range []string{"", "v2.", "v3.", "v4.", "v5."} {
		run := func(script string, options streams) error {
			transport, upgrader, err := spdy.RoundTripperFor(&rest.Config{})
			check(t, err)
			address := must(url.Parse(s.execURL(id, script, options)))(t)
			return must(remotecommand.NewSPDYExecutorForProtocols(transport, upgrader, http.MethodPost, address, version+"channel.k8s.io"))(t).
				StreamWithContext(s.ctx, options)
		}
		var stdout, stderr output
		check(t, run(echo, streams{Stdin: strings.NewReader("in\n"), Stdout: &stdout, Stderr: &stderr}))
		equal(t, version+" output", stdout.String()+stderr.String(), "out in\nerr\n")
		if version != "" { // the first version's client may leave before the error comes
			contains(t, fmt.Sprint(run("exit 42", streams{Stdout: io.Discard})), "42")
		}
	}
}

// channels is a raw client of the WebSocket protocols that client-go does not speak.
type channels struct {
	*websocket.Conn
	s      *sandbox
	base64 bool
}

func (s *sandbox) dialChannels(address, protocol string) channels {
	conn, _, err := websocket.Dial(s.ctx, address, &websocket.DialOptions{Subprotocols: []string{protocol}}) //nolint:bodyclose // Dial owns it
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.CloseNow() })
	return channels{conn, s, strings.Contains(protocol, "base64")}
}

func (c channels) send(channel byte, text string) {
	kind, message := websocket.MessageBinary, append([]byte{channel}, text...)
	if c.base64 {
		kind, message = websocket.MessageText, base64.StdEncoding.AppendEncode([]byte{'0' + channel}, []byte(text))
	}
	check(c.s.t, c.Write(c.s.ctx, kind, message))
}

// receive returns what each channel carried, once the server has closed in good order.
func (c channels) receive() (received [4]string) {
	for {
		_, message, err := c.Read(c.s.ctx)
		if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
			return received
		}
		check(c.s.t, err)
		if c.base64 {
			message = must(base64.StdEncoding.AppendDecode([]byte{message[0] - '0'}, message[1:]))(c.s.t)
		}
		received[message[0]] += string(message[1:])
	}
}

func TestOlderWebSocketProtocols(t *testing.T) {
	s := up(t)
	pod, id := s.serve(podConfig())
	for _, version := range []string{"", "base64.", "v4.", "v4.base64."} {
		protocol := version + "channel.k8s.io"
		c := s.dialChannels(s.execURL(id, echo+"; exit 42", streams{Stdin: noise(0), Stdout: io.Discard, Stderr: io.Discard}), protocol)
		c.send(0, "in\n")
		got := c.receive()
		equal(t, protocol+" output", got[1]+got[2], "out in\nerr\n")
		contains(t, got[3], "42")
		equal(t, protocol+" has a status in JSON", strings.Contains(got[3], `"NonZeroExitCode"`), strings.HasPrefix(version, "v4"))

		if strings.HasPrefix(version, "v4") {
			c = s.dialChannels(must(s.PortForward(s.ctx, &cri.PortForwardRequest{PodSandboxId: pod, Port: []int32{80, 81}}))(t).GetUrl(), protocol)
			c.send(0, "hi\n")
			got = c.receive()
			contains(t, got[0], "\x50\x00hi from pod-")
			equal(t, "the open port's errors", got[1], "\x50\x00")
			contains(t, got[3], "\x51\x00", "connection refused")
		}
	}
}
