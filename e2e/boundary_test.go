//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func TestAnotherUserIsLockedOut(t *testing.T) {
	if *singleID {
		t.Skip("the host lacks subordinate ids, with which to be another user")
	}
	s := up(t)
	check(t, os.Chmod(s.dir, 0o755)) // as open as a home folder may be
	// To the host, a subordinate id is simply another user.
	asOther := func(args ...string) *process {
		return start(t, s.command("unshare", append([]string{"--map-auto", "--map-root-user", "setpriv", "--reuid=1", "--regid=1", "--clear-groups"}, args...)...))
	}
	equal(t, "the other user can run things", asOther("cat", s.write("public", "readable")).ok(), "readable")
	report := s.status()
	sockets := must(filepath.Glob(s.dir + "/run/crib/default/*.sock"))(t)
	equal(t, "sockets", len(sockets), 3)
	for _, socket := range sockets {
		asOther("workload", "ask", "unix", socket, "hi").fails(1, "permission denied")
	}
	asOther("ls", report.DataDir).fails(2, "Permission denied")
	asOther("ls", fmt.Sprintf("/proc/%d/root/", report.PIDs.Node)).fails(2, "Permission denied")

	s.execURL(s.start(containerConfig(idle)), "true", streams{Stdout: os.Stdout})
	for _, path := range []string{"/", "/exec/", "/exec/AAAAAAAAAAAAAAAAAAAAAAAAAA", "/debug/pprof/"} {
		equal(t, path, asOther("curl", "-so", "/dev/null", "-w", "%{http_code}", report.StreamURL+path).ok(), "404")
	}
}

func TestAContainerStaysInside(t *testing.T) {
	s := up(t)
	secret, report := s.write("secret", "mine"), s.status()
	streamAddress := strings.TrimPrefix(report.StreamURL, "http://")

	// Even one that shares the node's processes.
	config := containerConfig(idle)
	config.Linux.SecurityContext.NamespaceOptions.Pid = cri.NamespaceMode_NODE
	for _, id := range []string{s.start(containerConfig(idle)), s.start(config)} {
		equal(t, "ways to the user's files or crib's sockets", s.sh(id, fmt.Sprintf(
			"ls -d %[1]s /proc/*/root%[1]s /proc/*/cwd/..%[1]s /proc/*/root/run/crib-node /proc/*/task/*/root%[1]s /proc/*/fd/*%[1]s 2>&- || true", secret)), "")
		equal(t, "sockets in sight", s.sh(id, "find / -xdev -type s; tail -n +2 /proc/self/net/unix"), "")
		s.shFails(id, "workload ask tcp "+streamAddress+" hi", "refused")
		s.shFails(id, "workload ask tcp "+strings.Replace(streamAddress, "127.0.0.1", report.Network.Node, 1)+" hi", "refused")
		s.shFails(id, "mount -t tmpfs x /tmp", "denied")
	}
}

// A program that says "#!/proc/self/exe" gets crib's binary as its own.
func TestAContainerCannotWriteToCrib(t *testing.T) {
	s := up(t)
	config := containerConfig(idle)
	config.Command = []string{"/proc/self/exe", "demo", "workload"}
	id := s.start(config)
	s.sh(id, "head -c4 /proc/1/exe | grep -q ELF")
	s.shFails(id, "chmod 777 /proc/1/exe", "Read-only")
	s.shFails(id, "touch /proc/1/exe", "Read-only")
}

// The container watches each new process of an exec as early as it can.
func TestAnExecLeaksNothingOnItsWayIn(t *testing.T) {
	s := up(t)
	secret := s.write("secret", "mine")
	id := s.start(containerConfig(fmt.Sprintf(`while :; do for p in /proc/[0-9]*; do
		for link in $p/root $p/cwd $p/task/*/root; do [ -e $link%s ] && echo "root: $link"; done
		for fd in $p/fd/[3-9]; do [ $p != /proc/1 ] && [ -e $fd ] && [ $p/exe -ef /bin/true ] && echo "descriptor: $fd"; done
	done; done 2>&-`, secret)))
	for range 100 {
		must(s.ExecSync(s.ctx, &cri.ExecSyncRequest{ContainerId: id, Cmd: []string{"true"}}))(t)
	}
	equal(t, "what the container saw", s.rawLog(id), "")

	for fd := 3; fd < 10; fd++ { // CVE-2024-21626
		config := containerConfig(idle)
		config.WorkingDir = fmt.Sprint("/proc/self/fd/", fd)
		if s.tryStart(must(s.tryCreate(s.runPod(podConfig()), config))(t)) == nil {
			t.Errorf("a container started in %s", config.WorkingDir)
		}
	}
}
