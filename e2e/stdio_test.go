//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func TestPipedAttachReturnsWithTheReply(t *testing.T) {
	s := up(t)
	const answer = `while read -r line; do echo "got $line"; done`
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name, script string, tty bool, attach func(s *sandbox, id string, o streams) error) {
		cases.Go(func() { // they mostly wait, so they need not count as parallel tests
			t.Run(fmt.Sprint(name, " tty=", tty), func(t *testing.T) {
				s, config := s.in(t), withStdin(script, false)
				config.Tty = tty
				id := s.start(config)
				for _, word := range []string{"one", "two"} {
					var reply output
					check(t, attach(s, id, streams{Stdin: strings.NewReader(word + "\n"), Stdout: &reply, Tty: tty}))
					contains(t, reply.String(), "got "+word)
				}
			})
		})
	}
	over := func(transport string) func(*sandbox, string, streams) error {
		return func(s *sandbox, id string, o streams) error { return streamer{s, transport}.attach(id, o).wait() }
	}
	for _, tty := range []bool{false, true} {
		run("spdy", answer, tty, over("spdy"))
		run("websocket", answer, tty, over("websocket"))
	}
	run("never silent", "while sleep 0.2; do echo tick; done & "+answer, false, over("spdy"))
	run("closed stdin", "exec <&-; while sleep 0.2; do echo got one got two; done", false, over("spdy"))
	for _, version := range []string{"v2", "v3", "v4"} { // the remaining protocols have no end of input
		attach := func(s *sandbox, id string, o streams) error {
			transport, upgrader, err := spdy.RoundTripperFor(&rest.Config{})
			check(s.t, err)
			request := &cri.AttachRequest{ContainerId: id, Stdin: true, Stdout: true, Tty: o.Tty}
			address := must(s.Attach(s.ctx, request))(s.t).GetUrl()
			return must(remotecommand.NewSPDYExecutorForProtocols(transport, upgrader, http.MethodPost,
				must(url.Parse(address))(s.t), version+".channel.k8s.io"))(s.t).StreamWithContext(s.ctx, o)
		}
		run(version, answer, false, attach)
		run(version, answer, true, attach)
	}
}

func TestStdioReopensAfterAChangeOfUser(t *testing.T) {
	s := streamer{up(t), "spdy"}
	script := `read word </dev/stdin && echo out $word >/dev/stdout && echo err $word >/dev/stderr`
	if *singleID { // there is no other user, so look at what one would be allowed
		script = `[ "$(stat -Lc %a /proc/$$/fd/[012] | uniq)" = 666 ] && ` + script
	} else {
		script = `echo web:x:33:33::/:/bin/sh >/etc/passwd; echo web:x:33: >/etc/group; su web -c '` + script + `'`
	}
	id := s.start(containerConfig(idle))
	for _, tty := range []bool{false, true} {
		config := withStdin(script, true)
		config.Tty = tty
		for _, open := range []func(streams) session{
			func(o streams) session { return s.attach(s.start(config), o) },
			func(o streams) session { return s.exec(id, script, o) },
		} {
			var screen output
			o := streams{Stdin: strings.NewReader("in\n"), Stdout: &screen, Tty: tty}
			if !tty {
				o.Stderr = &screen
			}
			check(t, open(o).wait())
			contains(t, screen.String(), "out in", "err in")
		}
	}
}

func TestExecOnATerminalSetsTERM(t *testing.T) {
	s := streamer{up(t), "spdy"}
	config := containerConfig(idle)
	config.Envs = []*cri.KeyValue{{Key: "TERM", Value: []byte("dumb")}}
	id := s.start(config)
	var screen output
	check(t, s.exec(id, "echo $TERM", streams{Stdout: &screen, Tty: true}).wait())
	equal(t, "on a terminal", screen.String(), "xterm\r\n")
	equal(t, "without one", s.sh(id, "echo $TERM"), "dumb")
}

// peakMemory is the most that the processes have had resident, each at its own worst time.
func peakMemory(t *testing.T, pids ...int) (bytes int) {
	for _, pid := range pids {
		status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(t)
		bytes += must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])))(t) << 10
	}
	return bytes
}

func TestExecSyncMemory(t *testing.T) {
	s := up(t)
	id, pids := s.start(containerConfig(idle)), s.status().PIDs
	const calls, size = 4, 16_000_000
	before := peakMemory(t, pids.Node, pids.Server)
	for range 2 { // what one round leaves must not add to the next
		var round sync.WaitGroup
		for range calls {
			round.Go(func() {
				reply, err := s.ExecSync(s.ctx, &cri.ExecSyncRequest{
					ContainerId: id, Cmd: []string{"head", "-c", fmt.Sprint(size), "/dev/zero"},
				})
				if len(reply.GetStdout()) != size {
					t.Errorf("got %d bytes, and %v", len(reply.GetStdout()), err)
				}
			})
		}
		round.Wait()
	}
	times := float64(peakMemory(t, pids.Node, pids.Server)-before) / (calls * size)
	t.Logf("memory grew by %.2f times the output", times)
	if times > 2.5 {
		t.Error("that is over 2.5")
	}
}

func TestSocketsOutliveTheDescriptorLimit(t *testing.T) {
	s := streamer{up(t), "spdy"}
	id, pids := s.start(containerConfig(idle)), s.status().PIDs
	address := s.execURL(id, "echo served", streams{Stdout: io.Discard})
	var limit unix.Rlimit
	check(t, unix.Prlimit(pids.Node, unix.RLIMIT_NOFILE, nil, &limit))
	setLimit := func(soft uint64) {
		for _, pid := range []int{pids.Node, pids.Server} {
			check(t, unix.Prlimit(pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: soft, Max: limit.Max}, nil))
		}
	}
	setLimit(0)
	defer setLimit(limit.Cur)

	// Each of these needs a new connection: to the CRI socket, the streaming port and the node's socket.
	ps := s.crictl("ps", "--quiet")
	var reply output
	session := s.open(address, streams{Stdout: &reply})
	status := s.crib("status")
	eventually(t, "both of the node's listeners to back off", func() bool {
		log := s.crib("logs").ok()
		return strings.Contains(log, "accept tcp") &&
			regexp.MustCompile(`accept unix.*retrying in 320ms`).MatchString(log)
	})
	setLimit(limit.Cur)
	contains(t, ps.ok(), id)
	check(t, session.wait())
	equal(t, "the exec's output", reply.String(), "served\n")
	status.ok()
	equal(t, "the processes", s.status().PIDs, pids)
}
