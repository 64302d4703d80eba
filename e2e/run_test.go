//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestRun(t *testing.T) {
	s := newSandbox(t)
	s.write("in/file", "mounted\n")
	cmd := s.command("crib", "run", "--registry-mirror", "*=http://"+registry, "-i", "--rm", "-v", "in:/in:ro", "-e", "WORD=set", busybox,
		"sh", "-c", "cat /in/file -; echo $WORD; touch /in/new; exit 7")
	cmd.Stdin = strings.NewReader("typed\n")
	p := start(t, cmd)
	p.fails(7, "started sandbox", "Read-only file system")
	equal(t, "stdout", p.stdout.String(), "mounted\ntyped\nset\n")

	s.crib("run", busybox, "no-such-program").fails(1, "no-such-program", "not found")
	equal(t, "pods after --rm and a failure", s.crictl("pods", "-q").ok(), "")

	for range 20 { // the quickest program loses nothing
		equal(t, "output", s.crib("run", "--rm", busybox, "echo", "-n", "quick").ok(), "quick")
	}
	s.crib("run", busybox, "echo", "kept").ok()
	equal(t, "log", s.crictl("logs", s.crictl("ps", "-aq").ok()).ok(), "kept")

	equal(t, "a closed pipe", start(t, s.command("sh", "-c", "crib run --rm busybox yes | head -1")).ok(), "y")

	checkTerminal(startOnTerminal(t, s.command("crib", "run", "-it", "--rm", busybox)))
}

func TestRunPublishesAndStops(t *testing.T) {
	s := up(t)
	address := fmt.Sprint("127.0.0.1:", freePort())
	args := []string{"run", "--rm", "-p", address + ":80", "-v", binDir + "/workload:/workload", busybox, "/workload", "serve", ":80"}
	for range 2 { // the port is free again afterwards
		p := s.crib(args...)
		p.stdout.await(t, "listening")
		contains(t, ask(t, "tcp", address), "hi from run-")
		s.crib(args...).fails(1, address[len("127.0.0.1:"):], "taken")
		check(t, p.Process.Signal(syscall.SIGINT))
		equal(t, "exit code", p.code(), 128+int(syscall.SIGTERM))
		equal(t, "pods", s.crictl("pods", "-q").ok(), "")
	}
	id := s.crib("run", "-d", busybox, "sleep", "1000").ok()
	equal(t, "running", s.crictl("ps", "-q").ok(), id)
}

// ask says "hi" to the workload's server, and returns its answer.
func ask(t testing.TB, network, address string) string {
	t.Helper()
	return start(t, exec.Command("workload", "ask", network, address, "hi")).ok()
}
