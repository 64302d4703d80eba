//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"k8s.io/client-go/tools/remotecommand"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// killTimeout is how soon an exec's processes must be gone after a lost client or a timeout.
const killTimeout = 5 * time.Second

func TestExecResults(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		id := s.start(containerConfig(idle))
		var stdout, stderr output
		equal(t, "exit code", s.exec(id, "echo out; echo err >&2; exit 42", streams{Stdout: &stdout, Stderr: &stderr}).code(), 42)
		equal(t, "streams", stdout.String()+stderr.String(), "out\nerr\n")
		equal(t, "a signal", s.exec(id, "kill -USR1 $$", streams{Stderr: io.Discard}).code(), 138)

		missing := must(s.Exec(s.ctx, &cri.ExecRequest{ContainerId: id, Cmd: []string{"absent"}, Stdout: true}))(t).GetUrl()
		contains(t, fmt.Sprint(s.open(missing, streams{Stdout: io.Discard}).wait()), `"absent": executable file not found`)
		if s.open(missing, streams{Stdout: io.Discard}).wait() == nil {
			t.Error("a URL worked twice")
		}
	})
}

type sizeQueue chan remotecommand.TerminalSize

func (q sizeQueue) Next() *remotecommand.TerminalSize {
	if size, ok := <-q; ok {
		return &size
	}
	return nil
}

func TestExecTerminal(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		id := s.start(containerConfig(idle))
		sizes := make(sizeQueue, 1)
		defer close(sizes)
		sizes <- remotecommand.TerminalSize{Width: 91, Height: 17}
		var screen output
		session := s.exec(id, `stty size; until [ "$(stty size)" = "5 6" ]; do sleep 0.02; done`, streams{Stdout: &screen, Tty: true, TerminalSizeQueue: sizes})
		screen.await(t, "\n")
		equal(t, "the size at the start", screen.String(), "17 91\r\n")
		sizes <- remotecommand.TerminalSize{Width: 6, Height: 5}
		equal(t, "exit code", session.code(), 0)

		equal(t, "end of stdin", s.exec(id, "cat >/typed", streams{Stdin: strings.NewReader("no newline"), Stdout: io.Discard, Tty: true}).code(), 0)
		equal(t, "typed", s.sh(id, "cat /typed"), "no newline")
	})
}

// The pause outlasts client-go's ping interval. The small output is all sent by then; the large one is not.
func TestPausedReaderLosesNothing(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		id := s.start(containerConfig(idle))
		var checks []func()
		for _, size := range []int64{600 << 10, 40 << 20} {
			got := &digest{first: func() { time.Sleep(7 * time.Second) }}
			session := s.exec(id, fmt.Sprint("workload noise ", size, "; exit 3"), streams{Stdout: got})
			checks = append(checks, func() {
				equal(t, "exit code", session.code(), 3)
				equal(t, "output", got.String(), digestOf(noise(size)))
			})
		}
		for _, check := range checks {
			check()
		}
	})
}

func TestStdinOutlivesStdout(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		id := s.start(containerConfig(idle))
		const size = 20 << 20
		equal(t, "exit code", s.exec(id, "exec cat >/file 2>&-", streams{Stdin: noise(size), Stdout: io.Discard, Stderr: io.Discard}).code(), 0)
		equal(t, "file", s.sh(id, "echo $(sha256sum </file | cut -c-64) '('$(wc -c </file) 'bytes)'"), digestOf(noise(size)))
	})
}

func TestExitWithStdinUnread(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		id := s.start(containerConfig(idle))
		var stdout output
		equal(t, "exit code", s.exec(id, "sleep 0.3; echo done; exit 5", streams{Stdin: noise(1 << 40), Stdout: &stdout}).code(), 5)
		equal(t, "output", stdout.String(), "done\n")
	})
}

// The child writes after the exec has returned, which a closed pipe would punish.
const leavesChild = "(while [ ! -e /go ]; do sleep 0.05; done; echo late; exec sleep 777) & echo early"

func TestBackgroundChildLivesOn(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		id := s.start(containerConfig(idle))
		var stdout output
		equal(t, "exit code", s.exec(id, leavesChild, streams{Stdout: &stdout, Stderr: io.Discard}).code(), 0)
		equal(t, "output", stdout.String(), "early\n")
		equal(t, "a child that never stops writing", s.exec(id, "yes & exit 4", streams{Stdout: io.Discard}).code(), 4)
		s.sh(id, "killall yes; touch /go")
		s.awaitSleepers(id, "1", testTimeout)
	})
}

func TestLostClientKillsTheSession(t *testing.T) {
	onBothTransports(t, func(_ *testing.T, s streamer) {
		id := s.start(containerConfig(idle))
		const script = "trap '' HUP TERM; sleep 777 & (sleep 777 &); sleep 777"
		for _, flag := range []string{"-i=false", "-i", "-it"} {
			cmd := s.crictlCommand("exec", "--transport", s.transport, flag, id, "sh", "-c", script)
			launch := startOnTerminal
			if flag != "-it" {
				cmd.Stdin, launch = noise(1<<40), start // with -i, the hang-up is stuck behind unread stdin
			}
			client := launch(s.t, cmd)
			s.awaitSleepers(id, "3", testTimeout)
			check(s.t, client.Process.Kill())
			s.awaitSleepers(id, "0", killTimeout)
		}
	})
}

func TestStoppingEndsSessions(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		for _, mode := range []cri.NamespaceMode{cri.NamespaceMode_CONTAINER, cri.NamespaceMode_POD, cri.NamespaceMode_NODE} {
			config := containerConfig("while :; do echo tick; sleep 0.05; done")
			config.Linux.SecurityContext.NamespaceOptions.Pid = mode
			pod := s.runPod(podConfig())
			id := s.startIn(pod, config)
			var ticks output
			exec, attach := s.exec(id, "sleep 777", streams{Stdout: io.Discard}), s.attach(id, streams{Stdout: &ticks})
			s.awaitSleepers(id, "1", testTimeout)
			ticks.await(t, "tick")
			must(s.StopPodSandbox(s.ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod}))(t)
			equal(t, mode.String()+": the exec's code", exec.code(), 137)
			check(t, attach.wait())
			s.removePod(pod)
		}
		s.assertNoPods()
	})
}

func TestExecSync(t *testing.T) {
	s := up(t)
	id := s.start(containerConfig(idle))
	run := func(script string, timeout int64) (*cri.ExecSyncResponse, error) {
		return s.ExecSync(s.ctx, &cri.ExecSyncRequest{ContainerId: id, Cmd: []string{"sh", "-c", script}, Timeout: timeout})
	}
	wantCode(t, errorOf(run("sleep 777 & (sleep 777 &); sleep 777", 1)), codes.DeadlineExceeded, "timed out after 1s")
	s.awaitSleepers(id, "0", killTimeout)

	equal(t, "with a background child", string(must(run(leavesChild, 0))(t).GetStdout()), "early\n")
	s.sh(id, "touch /go")
	s.awaitSleepers(id, "1", testTimeout)

	flood := must(run("workload noise 40000000; echo the reason >&2; exit 2", 0))(t)
	equal(t, "exit code", flood.GetExitCode(), 2)
	equal(t, "stderr after a flood", string(flood.GetStderr()), "the reason\n")
	equal(t, "stdout", digestOf(bytes.NewReader(flood.GetStdout())), digestOf(noise(16<<20-1<<10-11)))
	both := must(run("workload noise 20000000 >&2 & workload noise 20000000; wait", 0))(t)
	equal(t, "sizes", [2]int{len(both.GetStdout()), len(both.GetStderr())}, [2]int{8<<20 - 512, 8<<20 - 512})
}
