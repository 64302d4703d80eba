//go:build e2e

package e2e

import (
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func (s *sandbox) answers() bool { return errorOf(s.Version(s.ctx, &cri.VersionRequest{})) == nil }

func TestSessionsOutliveTheServer(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		pod, server := s.serve(podConfig())
		counter := s.startIn(pod, containerConfig("i=0; while :; do echo $((i+=1)); sleep 0.01; done"))
		address := s.podStatus(pod).GetNetwork().GetIp()

		var viaExec, viaAttach, viaForward digest
		execIn, execKeys := keyboard(t)
		attachIn, attachKeys := keyboard(t)
		exec := s.exec(server, "cat; exit 6", streams{Stdin: execIn, Stdout: &viaExec})
		attach := s.attach(s.startIn(pod, withStdin("cat", true)), streams{Stdin: attachIn, Stdout: &viaAttach})
		conn, echoed := s.forward(pod).dial("echo"), make(chan error, 1)
		go func() { echoed <- errorOf(io.Copy(&viaForward, conn)) }()

		// Data flows on all three the whole time.
		var sent digest
		enough, flowed := make(chan struct{}), make(chan error, 1)
		go func() {
			source, all := noise(1<<40), io.MultiWriter(&sent, execKeys, attachKeys, conn)
			for {
				select {
				case <-enough:
					flowed <- errors.Join(execKeys.Close(), attachKeys.Close(), conn.CloseWrite())
					return
				case <-time.After(time.Millisecond):
					if _, err := io.CopyN(all, source, 8<<10); err != nil {
						flowed <- err
						return
					}
				}
			}
		}()
		for range 3 {
			s.crib("restart").ok()
			old := s.status().PIDs.Server
			check(t, syscall.Kill(old, syscall.SIGKILL))
			eventually(t, "a new server", func() bool { return !alive(old) && s.answers() })
		}
		close(enough)
		check(t, <-flowed)
		equal(t, "the exec's code", exec.code(), 6)
		check(t, errors.Join(attach.wait(), <-echoed))
		for name, got := range map[string]*digest{"exec": &viaExec, "attach": &viaAttach, "port-forward": &viaForward} {
			equal(t, name, got.String(), sent.String())
		}

		equal(t, "the pod's address", s.podStatus(pod).GetNetwork().GetIp(), address)
		s.stop(counter, 0)
		assertCounting(t, logText(s.rawLog(counter)))
		s.removePod(pod)
		s.assertNoPods()
	})
}

func TestExitWhileTheServerIsDown(t *testing.T) {
	s := up(t)
	pod := s.runPod(podConfig())
	id, created := s.startIn(pod, withStdin("read a; exit 23", false)), must(s.tryCreate(pod, containerConfig(idle)))(t)
	stdin, keys := keyboard(t)
	attach := streamer{s, "websocket"}.attach(id, streams{Stdin: stdin, Stdout: io.Discard})

	contains(t, s.crib("restart", "--down-for", "1h").ok(), "back in 1h")
	wantCode(t, errorOf(s.Version(s.ctx, &cri.VersionRequest{})), codes.Unavailable)
	contains(t, s.crib("status").ok(), "the CRI server is down")
	must(io.WriteString(keys, "\n"))(t)
	check(t, attach.wait())

	began := time.Now()
	s.crib("restart", "--down-for", "700ms").ok()
	eventually(t, "the server", s.answers)
	equal(t, "stayed away", time.Since(began) >= 700*time.Millisecond, true)
	equal(t, "exit code", s.containerStatus(id).GetExitCode(), 23)
	check(t, s.tryStart(created))
	equal(t, "log", strings.Contains(s.crib("logs").ok(), "ERROR"), false)
}
