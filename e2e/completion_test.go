//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
)

// offers returns what a shell is offered for the last word.
func (s *sandbox) offers(words ...string) []string {
	s.t.Helper()
	lines := strings.Split(s.crib(append([]string{"__complete"}, words...)...).ok(), "\n")
	equal(s.t, "the directive, which is to offer no files", lines[len(lines)-1], ":4")
	return lines[:len(lines)-1]
}

func TestCompletionOfSandboxNames(t *testing.T) {
	s := newSandbox(t)
	equal(t, "names before any sandbox", len(s.offers("up", "--name", "")), 0)
	s.up()
	stopped := sandboxIn(t, s.dir, "stopped")
	stopped.up()
	stopped.crib("down").ok()
	s.write("data/crib/stray-file", "")
	s.write("data/crib/not a name/file", "")

	equal(t, "all names", strings.Join(s.offers("down", "--name", ""), ","), "default,stopped")
	equal(t, "names with a prefix", strings.Join(s.offers("kube", "status", "--name=st"), ","), "stopped")
}

func TestCompletionOfMethods(t *testing.T) {
	s := newSandbox(t)
	for _, words := range [][]string{{"trace", "--method", ""}, {"trace", "view", "--method", ""}, {"fault", "add", ""}} {
		offers := s.offers(words...)
		for _, method := range []string{"RunPodSandbox", "PullImage"} {
			if !slices.Contains(offers, method) {
				t.Errorf("%q does not offer %s: %q", words, method, offers)
			}
		}
	}
}

func TestCompletionScripts(t *testing.T) {
	s := newSandbox(t)
	for _, shell := range []string{"bash", "zsh", "fish"} {
		contains(t, s.crib("completion", shell).ok(), shell+" completion", "__complete")
	}
	fish := s.command("fish", "--no-config", "-c", "crib completion fish | source; complete -C 'crib fault add RunPod'")
	equal(t, "what fish offers", start(t, fish).ok(), "RunPodSandbox")
}
