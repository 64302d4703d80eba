//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"syscall"
	"testing"
)

type listedSandbox struct{ Name, State string }

func (s *sandbox) wantListed(want ...listedSandbox) {
	s.t.Helper()
	var got []listedSandbox
	check(s.t, json.Unmarshal([]byte(s.crib("list", "-o", "json").ok()), &got))
	if !slices.Equal(got, want) {
		s.t.Errorf("crib list: got %v, want %v", got, want)
	}
}

func TestList(t *testing.T) {
	s := newSandbox(t)
	equal(t, "no sandboxes", s.crib("list", "-o", "json").ok(), "[]")
	s.up()
	t.Cleanup(func() { s.crib("reset", "--name", "web", "--yes").ok() })
	run := s.crib("run", "--name", "web", "--rm", "crib.internal/host", "true")
	run.ok()
	contains(t, run.stderr.String(), "--name names a whole sandbox", "crib list")
	s.crib("down").ok()
	s.wantListed(listedSandbox{"default", "down"}, listedSandbox{"web", "up"})
	contains(t, s.crib("list").ok(), "default  down", "web      up")
}

func TestCommandsGiveUpOnASilentNode(t *testing.T) {
	s := up(t)
	attached := s.crib("run", "--rm", "crib.internal/host", "sh", "-c", "echo started; sleep 1d")
	shell := s.crib("shell", "--", "sh", "-c", "echo started; exec sleep 1d >&- 2>&-") // or it would hold the test's pipes
	attached.stdout.await(t, "started")
	shell.stdout.await(t, "started")
	node := s.status().PIDs.Node
	check(t, syscall.Kill(node, syscall.SIGSTOP))

	commands := []*process{attached, shell}
	for _, args := range [][]string{
		{"up"},
		{"status"},
		{"restart"},
		{"trace"},
		{"fault", "list"},
		{"fault", "add", "Status", "--hold"},
		{"run", "crib.internal/host", "true"},
		{"kubelet"},
		{"kube", "up"},
	} {
		commands = append(commands, s.crib(args...))
	}
	s.wantListed(listedSandbox{"default", "silent"})
	contains(t, s.crib("logs").ok(), "sandbox is up")
	contains(t, s.crib("doctor").ok(), "its node does not answer")
	for _, command := range commands {
		command.fails(1, `the node of sandbox "default" has not answered`, "crib down")
	}
	s.crib("down").ok()
	s.wantListed(listedSandbox{"default", "down"})
}
