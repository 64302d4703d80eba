//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func withStdin(script string, once bool) *cri.ContainerConfig {
	config := containerConfig(script)
	config.Stdin, config.StdinOnce = true, once
	return config
}

func TestAttachStdinOnce(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		id := s.start(withStdin("wc -c; sleep 0.2; echo after", true))
		var stdout output
		check(t, s.attach(id, streams{Stdin: noise(5 << 20), Stdout: &stdout}).wait())
		equal(t, "output after the end of stdin", stdout.String(), fmt.Sprint(5<<20, "\nafter\n"))

		id = s.start(withStdin("cat; echo closed", true))
		stdin, keys := keyboard(t)
		session := s.attach(id, streams{Stdin: stdin, Stdout: io.Discard})
		must(io.WriteString(keys, "typed\n"))(t)
		s.awaitLog(id, "typed")
		session.hangUp()
		s.awaitLog(id, "closed")
	})
}

func TestAttachKeepsStdinForTheNextClient(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		// Closing stderr first is what makes containerd drop the last output.
		id := s.start(withStdin("exec 2>&-; read a; echo got $a; read b; workload noise 3000000", false))
		var first output
		session := s.attach(id, streams{Stdin: strings.NewReader("one\n"), Stdout: &first, Stderr: io.Discard})
		check(t, session.wait())
		equal(t, "the reply", first.String(), "got one\n")

		stdin, keys := keyboard(t)
		var second digest
		session = s.attach(id, streams{Stdin: stdin, Stdout: &second, Stderr: io.Discard})
		must(io.WriteString(keys, "two\n"))(t)
		check(t, session.wait())
		equal(t, "the last output", second.String(), digestOf(noise(3000000)))
	})
}

func TestAttachTerminalAndDetach(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		config := withStdin("exec sh", false)
		config.Tty = true
		id := s.start(config)
		attach := func() *process {
			p := startOnTerminal(t, s.crictlCommand("attach", "--transport", s.transport, "-it", id))
			eventually(t, "a prompt", func() bool {
				p.typeIn("\n")
				return strings.Contains(p.stdout.String(), "# ")
			})
			return p
		}
		detaching := attach()
		detaching.typeIn("\x10\x11")
		detaching.code()
		equal(t, "state after Ctrl-P Ctrl-Q", s.containerStatus(id).GetState(), cri.ContainerState_CONTAINER_RUNNING)
		checkTerminal(attach())
	})
}

// attachAndWait attaches, and returns once the client is sure to get what the container writes next.
// The container must begin with greetClients.
func (s streamer) attachAndWait(id string, stdout io.Writer) session {
	var greeting output
	session := s.attach(id, streams{Stdout: stdout, Stderr: &greeting})
	greeting.await(s.t, "hello")
	return session
}

const greetClients = "until [ -e /go ]; do echo hello >&2; sleep 0.05; done; "

func TestStalledAttachClientIsDropped(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		const size = 64 << 20
		id := s.start(containerConfig(fmt.Sprint(greetClients, "workload noise ", size)))
		resume := make(chan struct{})
		var stalled []session
		for range 2 { // their stalls must overlap, not add up
			stalled = append(stalled, s.attachAndWait(id, &digest{first: func() { <-resume }}))
		}
		steady, pausing := new(digest), &digest{first: func() { time.Sleep(3 * time.Second) }}
		others := []session{s.attachAndWait(id, steady), s.attachAndWait(id, pausing)}
		s.sh(id, "touch /go")

		for _, session := range others {
			check(t, session.wait())
		}
		equal(t, "the steady client", steady.String(), digestOf(noise(size)))
		equal(t, "the pausing client", pausing.String(), digestOf(noise(size)))
		if longest := longestGap(t, s.rawLog(id)); longest > 10*time.Second {
			t.Errorf("the log was held up for %v", longest)
		}
		close(resume)
		for _, session := range stalled {
			contains(t, fmt.Sprint(session.wait()), "dropped from container")
		}
	})
}

func longestGap(t testing.TB, log string) (longest time.Duration) {
	var previous time.Time
	for line := range strings.Lines(log) {
		stamp, _, _ := strings.Cut(line, " ")
		at := must(time.Parse(time.RFC3339Nano, stamp))(t)
		if !previous.IsZero() {
			longest = max(longest, at.Sub(previous))
		}
		previous = at
	}
	return longest
}

// logText joins the entries of a log again, as its readers do.
func logText(log string) string {
	var text strings.Builder
	for line := range strings.Lines(log) {
		fields := strings.SplitN(line, " ", 4)
		if fields[2] == "P" {
			fields[3] = strings.TrimSuffix(fields[3], "\n")
		}
		text.WriteString(fields[3])
	}
	return text.String()
}

func TestLogIsCompleteAtTheExit(t *testing.T) {
	s := up(t)
	id := s.awaitExit(s.start(containerConfig("workload noise 9000000; head -c 40000 /dev/zero"))).GetId()
	want := io.MultiReader(noise(9000000), strings.NewReader(strings.Repeat("\x00", 40000)))
	equal(t, "log", digestOf(strings.NewReader(logText(s.rawLog(id)))), digestOf(want))
}

func TestReopenLogLosesNothing(t *testing.T) {
	s := up(t)
	id := s.start(containerConfig("i=0; until [ -e /stop ]; do echo $((i+=1)); done"))
	path := s.containerStatus(id).GetLogPath()
	reopen := func() error {
		return errorOf(s.ReopenContainerLog(s.ctx, &cri.ReopenContainerLogRequest{ContainerId: id}))
	}
	var all string
	for range 10 {
		s.awaitLog(id, "\n")
		check(t, os.Rename(path, path+".old"))
		check(t, reopen())
		all += string(must(os.ReadFile(path + ".old"))(t))
	}
	s.trySh(id, "touch /stop") // the exit may overtake it
	s.awaitExit(id)
	assertCounting(t, logText(all+s.rawLog(id)))

	check(t, os.Remove(path))
	wantCode(t, reopen(), codes.FailedPrecondition, "has exited")
	if _, err := os.Stat(path); err == nil {
		t.Error("a failed reopen made a file")
	}
}

// assertCounting checks for the lines 1, 2, 3 and so on.
func assertCounting(t testing.TB, text string) {
	t.Helper()
	for i, line := range strings.Split(strings.TrimSuffix(text, "\n"), "\n") {
		if line != fmt.Sprint(i+1) {
			t.Fatalf("line %d is %q", i+1, line)
		}
	}
}
