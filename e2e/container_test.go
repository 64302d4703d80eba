//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func TestProcess(t *testing.T) {
	s := up(t)
	config := containerConfig(idle)
	config.WorkingDir = "/made/up"
	config.Linux.SecurityContext.ReadonlyPaths = []string{"/proc/sys"}
	config.Envs = []*cri.KeyValue{{Key: "A", Value: []byte("1")}, {Key: "A", Value: []byte("two = 2")}}
	id := s.start(config)
	equal(t, "directory and environment", s.sh(id, "echo $PWD, $A, $HOME"), "/made/up, two = 2, /root")
	equal(t, "PID 1", s.sh(id, "cat /proc/1/comm"), "sleep")
	for _, pid := range []string{"1", "self"} { // the start and an exec
		contains(t, s.sh(id, "cat /proc/"+pid+"/status"), "Umask:\t0022", "SigIgn:\t000000000000000", "SigBlk:\t0000000000000000",
			"CapInh:\t0000000000000000", "CapEff:\t00000000a80425fb", "CapBnd:\t00000000a80425fb", "CapAmb:\t0000000000000000")
	}
	equal(t, "descriptors of PID 1", s.sh(id, "echo $(ls /proc/1/fd)"), "0 1 2")
	equal(t, "descriptors of an exec", s.sh(id, "ls /proc/$$/fd; true"), "0\n1\n2")
	equal(t, "/dev", s.sh(id, "echo $(ls /dev)"), "core fd full mqueue null ptmx pts random shm stderr stdin stdout tty urandom zero")
	s.sh(id, "echo >/dev/null && head -c1 /dev/urandom && touch /dev/shm/x")
	equal(t, "interfaces in /sys", s.sh(id, "echo $(ls /sys/class/net | grep -x -e eth0 -e lo -e lan0)"), "eth0 lo")
	s.shFails(id, "echo 1 >/proc/sys/net/ipv4/ip_forward", "Read-only")
	s.shFails(id, "ls "+s.dir, "No such file")
}

func TestRootsAreSeparate(t *testing.T) {
	s := up(t)
	first, second := s.start(containerConfig(idle)), s.start(containerConfig(idle))
	s.sh(first, "echo changed >/etc/passwd; rm -r /var; mkdir /var; touch /new")
	contains(t, s.sh(second, "cat /etc/passwd; ls /var"), "root:x:0", "www")
	s.shFails(second, "ls /new", "No such file")
}

func TestPodSharesNamespaces(t *testing.T) {
	s := up(t)
	config := podConfig()
	config.Hostname = "shared"
	pod := s.runPod(config)
	equal(t, "processes of a pod without containers", len(descendants(s.status().PIDs.Node)), 1)
	a, b, stranger := s.startIn(pod, containerConfig(idle)), s.startIn(pod, containerConfig(idle)), s.start(containerConfig(idle))
	for kind, shared := range map[string]bool{"net": true, "ipc": true, "uts": true, "pid": false, "mnt": false} {
		of := func(id string) string { return s.sh(id, "readlink /proc/self/ns/"+kind) }
		equal(t, kind+" is shared in the pod", of(a) == of(b), shared)
		equal(t, kind+" is shared with another pod", of(a) == of(stranger), false)
	}
	equal(t, "names", s.sh(a, "hostname; cat /etc/hostname; hostname -i"), "shared\nshared\n"+s.podStatus(pod).GetNetwork().GetIp())
	s.sh(a, "echo note >/dev/shm/note")
	equal(t, "/dev/shm", s.sh(b, "cat /dev/shm/note"), "note")
}

func TestBindMounts(t *testing.T) {
	s := up(t)
	s.write("outer/file", "outer")
	config := containerConfig(idle)
	config.Mounts = append(config.Mounts,
		&cri.Mount{HostPath: s.write("inner", "inner"), ContainerPath: "/data/deep/inner", Readonly: true}, // listed before its parent
		&cri.Mount{HostPath: filepath.Join(s.dir, "outer"), ContainerPath: "/data"})
	id := s.start(config)
	equal(t, "contents", s.sh(id, "cat /data/file /data/deep/inner"), "outerinner")
	s.shFails(id, "echo >/data/deep/inner", "Read-only")
	s.sh(id, "echo -n written >/data/file")
	equal(t, "on the host", string(must(os.ReadFile(filepath.Join(s.dir, "outer/file")))(t)), "written")
}

func TestExitAndLog(t *testing.T) {
	s := up(t)
	pod := podConfig()
	pod.LogDirectory = filepath.Join(s.dir, "logs")
	config := containerConfig("echo out; echo err >&2; exit 42")
	config.LogPath = "main/0.log"
	status := s.awaitExit(s.startIn(s.runPod(pod), config))
	equal(t, "exit code", status.GetExitCode(), 42)
	equal(t, "reason", status.GetReason(), "Error")
	equal(t, "times in order", status.GetCreatedAt() < status.GetStartedAt() && status.GetStartedAt() < status.GetFinishedAt(), true)
	equal(t, "log path", status.GetLogPath(), filepath.Join(s.dir, "logs/main/0.log"))
	for _, entry := range []string{"stdout F out", "stderr F err"} {
		if log := s.rawLog(status.GetId()); !regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{9}Z ` + entry + `$`).MatchString(log) {
			t.Errorf("no %q in:\n%s", entry, log)
		}
	}
	equal(t, "reason for 0", s.awaitExit(s.start(containerConfig("true"))).GetReason(), "Completed")

	config = containerConfig("tty; echo $TERM >&2")
	config.Tty = true
	contains(t, s.rawLog(s.awaitExit(s.start(config)).GetId()), "stdout F /dev/pts/0\n", "stdout F xterm\n")
}

func TestStop(t *testing.T) {
	s := up(t)
	polite := s.start(containerConfig("trap 'echo bye; exit 3' TERM; echo ready; sleep 1000 & wait"))
	s.awaitLog(polite, "ready")
	s.stop(polite, 1000)
	equal(t, "exit code after SIGTERM", s.containerStatus(polite).GetExitCode(), 3)
	contains(t, s.rawLog(polite), "bye")

	deaf, began := s.start(containerConfig(idle)), time.Now()
	s.stop(deaf, 1)
	equal(t, "waited out the grace period", time.Since(began) >= time.Second, true)
	equal(t, "exit code after SIGKILL", s.containerStatus(deaf).GetExitCode(), 137)
	s.stop(deaf, 1)

	pod := s.runPod(podConfig())
	running, created := s.startIn(pod, containerConfig(idle)), must(s.tryCreate(pod, containerConfig(idle)))(t)
	must(s.StopPodSandbox(s.ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod}))(t)
	equal(t, "pod", s.podStatus(pod).GetState(), cri.PodSandboxState_SANDBOX_NOTREADY)
	equal(t, "container", s.containerStatus(running).GetState(), cri.ContainerState_CONTAINER_EXITED)
	equal(t, "never started, as on containerd", s.containerStatus(created).GetState(), cri.ContainerState_CONTAINER_CREATED)
}

func TestSharedPIDNamespace(t *testing.T) {
	s := up(t)
	pod := s.runPod(podConfig())
	sharing := func(script string) string {
		config := containerConfig(script)
		config.Linux.SecurityContext.NamespaceOptions.Pid = cri.NamespaceMode_POD
		return s.startIn(pod, config)
	}
	watcher, daemons := sharing(idle), sharing("setsid sleep 777 & echo ready; exec sleep 888")
	eventually(t, "the other container's processes", func() bool {
		return strings.Count(s.sh(watcher, "ps -o args | grep -c '^sleep [78]' || true"), "2") == 1
	})
	s.shFails(watcher, "ls /proc/1/root/", "Permission denied")
	s.sh(watcher, "kill 1")
	s.stop(daemons, 10)
	eventually(t, "the orphan to be reaped", func() bool { return s.sh(watcher, "ps -o comm | grep -c sleep") == "1" })
}
