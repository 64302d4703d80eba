//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"strings"
	"testing"

	"k8s.io/client-go/tools/remotecommand"

	"crib/lab/trace"
)

// sessionLines waits for text in a JSON trace, and returns a line for each event of the one call to method.
func sessionLines(p *process, method, text string) string {
	p.t.Helper()
	p.stdout.await(p.t, text)
	var lines strings.Builder
	var call uint64
	for line := range strings.Lines(p.stdout.String()) {
		if !strings.HasSuffix(line, "\n") {
			break
		}
		var e trace.Event
		check(p.t, json.Unmarshal([]byte(line), &e))
		if e.Method != method {
			continue
		}
		if call == 0 {
			call = e.Call
		}
		equal(p.t, "the call of "+line, e.Call, call)
		fmt.Fprintf(&lines, "%s>%s %s", e.From, e.To, e.Kind)
		if f := e.Frame; f != nil {
			fmt.Fprintf(&lines, " %s %s %s", f.Transport, f.Type, f.Stream)
			if f.Port != 0 {
				fmt.Fprintf(&lines, " %d/%s", f.Port, f.RequestID)
			}
		}
		fmt.Fprintf(&lines, ": %s %q\n", e.Text, e.Payload)
	}
	return lines.String()
}

func TestTraceFramesOfExec(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		id := s.start(containerConfig(idle))
		plain, full := s.tracing("-o", "json"), s.tracing("-o", "json", "--payloads")
		options := streams{Stdin: strings.NewReader("quiet"), Stdout: io.Discard}
		address := s.execURL(id, "tr a-z A-Z; exit 7", options)
		equal(t, "exit code", s.open(address, options).code(), 7)

		up, down := "client>streams frame "+s.transport, "streams>client frame "+s.transport
		lines := sessionLines(full, "Exec", "ended: ")
		inOrder(t, lines, "client>server call", "client>streams session: .* upgrade to "+s.transport+", offers v5.channel.k8s.io",
			"streams>client session: 101 chose v5.channel.k8s.io", " open stdout", "streams>container step: starting the process",
			down+` data stdout: 5 bytes "QUIET"`, "container>streams step: exit seen: code 7", down+" status error: exit code 7", "session: ended: the client hung up")
		inOrder(t, lines, up+` data stdin: 5 bytes "quiet"`, up+" close stdin: "+map[string]string{"spdy": "FIN", "websocket": "FF 00"}[s.transport])

		contains(t, sessionLines(plain, "Exec", "ended: "), down+` data stdout: 5 bytes ""`)
		for _, secret := range []string{path.Base(address), `"payload"`, "quiet", "QUIET"} {
			if strings.Contains(plain.stdout.String(), secret) {
				t.Errorf("the trace has %s:\n%s", secret, &plain.stdout)
			}
		}
	})
}

func TestTraceFramesJoinedMidSession(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		sizes := make(sizeQueue, 1)
		defer close(sizes)
		var screen output
		stdin, keys := keyboard(t)
		session := s.exec(s.start(containerConfig(idle)), "echo ready; read line", streams{Stdin: stdin, Stdout: &screen, Tty: true, TerminalSizeQueue: sizes})
		screen.await(t, "ready")

		p := s.tracing("-o", "json", "--since", "1h")
		sizes <- remotecommand.TerminalSize{Width: 80, Height: 24}
		p.stdout.await(t, "80x24")
		must(io.WriteString(keys, "\n"))(t)
		equal(t, "exit code", session.code(), 0)
		lines := sessionLines(p, "Exec", "ended: ")
		inOrder(t, lines, "101 chose", "resize resize: 80x24", "data stdin: 1 byte", "status error: success")
		if strings.Contains(lines, " open ") {
			t.Errorf("frames were recorded while nobody watched:\n%s", lines)
		}
	})
}

func TestTraceFramesOfPortForward(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		pod, _ := s.serve(podConfig())
		p := s.tracing("-o", "json", "--payloads")
		conn := s.forward(pod).dial("echo\nping")
		equal(t, "echo", must(bufio.NewReader(conn).ReadString('\n'))(t), "ping\n")
		check(t, conn.CloseWrite())
		must(io.ReadAll(conn))(t)

		transport := map[string]string{"spdy": "spdy", "websocket": "tunnel"}[s.transport]
		up, down := "client>streams frame "+transport, "streams>client frame "+transport
		var lines string
		eventually(t, "the pair's end", func() bool {
			lines = sessionLines(p, "PortForward", "dialled")
			return strings.Contains(lines, down+" close data 80/0: FIN")
		})
		inOrder(t, lines, "101 chose .*portforward.k8s.io", up+" open error 80/0", down+" accept error 80/0", up+" open data 80/0",
			"streams>container step: dialled port 80", down+` data data 80/0: 5 bytes "ping\\n"`, up+" close data 80/0: FIN", down+" close error 80/0")
	})
}
