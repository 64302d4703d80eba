//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

type share struct{ Used, Capacity uint64 }

// usage is what scripts may rely on in "crib node status -o json".
type usage struct{ Memory, Disk, ImageDisk, PIDs share }

func (s *sandbox) usageAndPressure() (usage, string) {
	s.t.Helper()
	var status struct {
		Usage    usage
		Pressure []string
	}
	check(s.t, json.Unmarshal([]byte(s.crib("node", "status", "-o", "json").ok()), &status))
	return status.Usage, strings.Join(status.Pressure, " ")
}

// readOnlyPort lets busybox, which has no client certificate, ask for the summary.
const readOnlyPort = "readOnlyPort: 10255\n"

// summary returns the figures by which the kubelet evicts, or zeros if it has none yet.
func (s *sandbox) summary() usage {
	s.t.Helper()
	var summary struct {
		Node struct {
			Memory  struct{ WorkingSetBytes, AvailableBytes uint64 }
			Fs      struct{ CapacityBytes, AvailableBytes uint64 }
			Runtime struct {
				ImageFs struct{ CapacityBytes, AvailableBytes uint64 }
			}
			Rlimit struct{ MaxPID, CurProc uint64 }
		}
	}
	get := s.crib("shell", "--", "busybox", "wget", "-qO-", "http://127.0.0.1:10255/stats/summary")
	if get.code() == 0 {
		check(s.t, json.Unmarshal([]byte(get.stdout.String()), &summary))
	}
	n, images := summary.Node, summary.Node.Runtime.ImageFs
	return usage{
		Memory:    share{n.Memory.WorkingSetBytes, n.Memory.WorkingSetBytes + n.Memory.AvailableBytes},
		Disk:      share{n.Fs.CapacityBytes - n.Fs.AvailableBytes, n.Fs.CapacityBytes},
		ImageDisk: share{images.CapacityBytes - images.AvailableBytes, images.CapacityBytes},
		PIDs:      share{n.Rlimit.CurProc, n.Rlimit.MaxPID},
	}
}

func (s *sandbox) awaitSummary(what string, holds func(usage) bool) (last usage) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("the last summary: %+v", last)
		}
	}()
	within(s.t, 3*testTimeout, what, func() bool {
		last = s.summary()
		if last.Memory.Capacity != 0 && holds(last) {
			return true
		}
		time.Sleep(300 * time.Millisecond) // each look costs the kubelet a round of stats
		return false
	})
	return last
}

// hog takes 40 MiB of memory, 20 MiB of disk and three pids. dd keeps its buffer while nobody reads the pipe.
const hog = `
apiVersion: v1
kind: Pod
metadata: {name: hog}
spec:
  terminationGracePeriodSeconds: 0
  volumes: [{name: scratch, emptyDir: {}}]
  containers:
  - name: hog
    image: crib.internal/host
    volumeMounts: [{name: scratch, mountPath: /scratch}]
    command: [sh, -c, 'head -c 10M /dev/urandom | tee /layer >/scratch/file; dd if=/dev/urandom bs=40M | sleep 1d']
`

// isHogs has upper bounds that the kubelet alone would break, or the test's own files.
func isHogs(u usage) bool {
	const mi = 1 << 20
	return u.Memory.Used >= 40*mi && u.Memory.Used < 75*mi && u.Disk.Used >= 20*mi && u.Disk.Used < 25*mi && u.PIDs.Used == 3
}

func isUsedUp(u usage) bool {
	return u.Memory.Used == u.Memory.Capacity && u.Disk.Used == u.Disk.Capacity && u.PIDs.Used == u.PIDs.Capacity
}

// kubeletOnHog runs the pod, and waits until the node's usage is that pod's.
func (s *sandbox) kubeletOnHog(patch string, flags ...string) (*process, usage) {
	s.t.Helper()
	s.write("pods/hog.yaml", hog)
	flags = append(flags, "--manifests", "pods", "--config-patch", s.write("patch.yaml", readOnlyPort+patch))
	kubelet := s.crib(append([]string{"kubelet"}, flags...)...)
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Log(&kubelet.stderr)
		}
	})
	s.awaitContainer("hog")
	return kubelet, s.awaitSummary("the pod's usage", isHogs)
}

func TestUsageIsThePodsOwn(t *testing.T) {
	s := newSandbox(t)
	s.crib("node", "pressure", "cpu").fails(2, `invalid argument "cpu"`)
	s.crib("node", "pressure", "memory").fails(3, "is not running")
	s.up("--disk", "1500M", "--memory", "3Gi")
	kubelet, seen := s.kubeletOnHog("evictionHard: {pid.available: null}", "--wrap", "strace -qq -e trace=statfs -o /dev/null")
	equal(t, "the disk", seen.Disk.Capacity, 1500e6)
	equal(t, "the memory", seen.Memory.Capacity, 3<<30)
	status, pressure := s.usageAndPressure()
	equal(t, fmt.Sprintf("the status %+v has the pod's usage", status), isHogs(status), true)
	equal(t, "the limit of pids", status.PIDs.Capacity, seen.PIDs.Capacity)
	equal(t, "pressure", pressure, "")

	contains(t, s.crib("node", "pressure", "images").ok(), "nodefs.available<1Mi and imagefs.available<1Mi")
	status, _ = s.usageAndPressure()
	equal(t, "what is used of the only disk", status.Disk.Used, 1500e6)
	s.crib("node", "pressure", "none").ok()

	contains(t, s.crib("node", "pressure", "memory").ok(), "memory.available<100Mi")
	contains(t, s.crib("node", "pressure", "disk").ok(), "nodefs.available<1Mi")
	pid := s.crib("node", "pressure", "pid")
	contains(t, pid.ok()+pid.stderr.String(), "no threshold for pid.available")
	contains(t, s.crib("node", "status").ok(), "pressure memory, disk, pid", "3.0 GiB of memory")
	check(t, kubelet.Process.Kill())
	kubelet.code()

	// The next kubelet finds the pressure. It also finds cgroup v2, which it reads in another way, whatever the host has.
	s.crib("shell", "--", "sh", "-ec", "busybox mount -t tmpfs none /sys/fs/cgroup; busybox mount -t cgroup2 none /sys/fs/cgroup").ok()
	kubelet = s.crib("kubelet", "--manifests", "pods", "--config-patch", "patch.yaml")
	s.awaitSummary("the pressure", isUsedUp)
	s.crib("node", "reboot", "--power-cut").ok()
	s.awaitSummary("the pressure after a power cut", isUsedUp)
	contains(t, s.crib("node", "pressure", "none").ok(), "for 5m more")
	s.awaitSummary("the pod's usage", func(u usage) bool {
		withoutOld := u
		withoutOld.Disk.Used -= 10 << 20 // the layer of the container that the power cut ended, until the kubelet deletes it
		return isHogs(u) || isHogs(withoutOld)
	})
	inOrder(t, s.crib("trace", "--no-follow").ok(), "memory pressure begins", "disk pressure begins", "pid pressure begins", "all pressure ends")
	kubelet.interrupt()
}

func TestImageDisk(t *testing.T) {
	const mi = 1 << 20
	hasHalfOfHog := func(disk share) bool { return disk.Used >= 10*mi && disk.Used < 20*mi }
	isFull := func(disk share) bool { return disk.Used == disk.Capacity }
	for name, runtime := range map[string]string{"crib": "crib", "containerd": containerd("runc")} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			s.up("--runtime", runtime, "--disk", "1Gi", "--image-disk", "2Gi")
			s.write("pods/hog.yaml", hog)
			kubelet := s.crib("kubelet", "--manifests", "pods", "--config-patch", s.write("patch.yaml", readOnlyPort),
				"--", "--v=3", "--housekeeping-interval=500ms")
			seen := s.awaitSummary("the volume on one disk, and the layer on the other", func(u usage) bool {
				return hasHalfOfHog(u.Disk) && hasHalfOfHog(u.ImageDisk)
			})
			equal(t, "the disks", [2]uint64{seen.Disk.Capacity, seen.ImageDisk.Capacity}, [2]uint64{1 << 30, 2 << 30})
			kubelet.stderr.await(t, "DedicatedImageFs=true")
			status, _ := s.usageAndPressure()
			equal(t, fmt.Sprintf("the status %+v has the layer", status), hasHalfOfHog(status.ImageDisk), true)

			contains(t, s.crib("node", "pressure", "disk").ok(), "crosses nodefs.available<1Mi.")
			s.awaitSummary("only the node's disk to be full", func(u usage) bool { return isFull(u.Disk) && !isFull(u.ImageDisk) })
			s.crib("node", "pressure", "none").ok()
			contains(t, s.crib("node", "pressure", "images").ok(), "crosses imagefs.available<1Mi.")
			s.crib("node", "reboot", "--power-cut").ok()
			s.awaitSummary("only the image disk to be full", func(u usage) bool { return !isFull(u.Disk) && u.ImageDisk.Used == 2<<30 })
			contains(t, s.crib("node", "status").ok(), "their own, of 2Gi", "2.0 GiB of the image disk", "pressure images")
			kubelet.interrupt()
		})
	}
}

func TestGuestUsageAndPressure(t *testing.T) {
	s := exclusiveSandbox(t)
	kubelet, _ := s.kubeletOnHog("")
	equal(t, "the sandbox has a cgroup", s.status().Limits.Enforced, true)
	for _, resource := range []string{"memory", "disk", "pid"} {
		s.crib("node", "pressure", resource).ok()
	}
	s.awaitSummary("the pressure", isUsedUp)
	kubelet.stderr.await(t, `attempting to reclaim" resourceName="memory"`)
	s.crib("node", "pressure", "none").ok()
	s.awaitSummary("the pod's usage", isHogs)
	kubelet.interrupt()
}

// TestEviction has three pods go for memory, three for disk and one for pids. Pressure would take them all, so a fault
// holds the stop of the last in each round while the pressure changes. The kubelet then looks again at once.
func TestEviction(t *testing.T) {
	s := newSandbox(t)
	s.up()
	s.pull(busybox) // which no pod uses
	s.clusterUp("--config-patch", s.write("patch.yaml",
		"{evictionPressureTransitionPeriod: 1ms, nodeStatusUpdateFrequency: 500ms, imageMinimumGCAge: 1ms}"))

	// The kubelet takes first the pods that use more than they request. After priority, it goes by usage less request.
	// That is the order of QoS for memory. For disk, QoS does not count.
	pods := []struct {
		name, resources string
		writes          int // MiB
		lowOn           string
	}{
		{"best-effort", "", 0, "memory"},
		{"burstable", "requests: {memory: 32Mi}", 0, "memory"},
		{"guaranteed", "limits: {memory: 64Mi, cpu: 10m}", 0, "memory"},
		{"writes-much", "limits: {memory: 128Mi, cpu: 10m}", 4, "ephemeral-storage"},
		{"writes-little", "requests: {memory: 128Mi}", 1, "ephemeral-storage"},
		{"within-request", "requests: {memory: 128Mi, ephemeral-storage: 16Mi}", 8, "ephemeral-storage"},
		{"last", "requests: {memory: 128Mi, ephemeral-storage: 64Mi}", 0, "pids"},
	}
	pod := func(name, resources string, writes int) string {
		return fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {
  terminationGracePeriodSeconds: 1, automountServiceAccountToken: false, containers: [{
  name: main, image: crib.internal/host, resources: {%s},
  command: [sh, -c, 'trap exit TERM; head -c %dM /dev/urandom >/file; sleep 1d & wait']}]}}
`, name, resources, writes)
	}
	var manifests, order []string
	for _, p := range pods {
		manifests, order = append(manifests, pod(p.name, p.resources, p.writes)), append(order, p.name)
	}
	s.apply(strings.Join(manifests, ""))
	s.awaitAllReady("pods", "--all")

	awaitConditions := func(want string) {
		t.Helper()
		awaitOutput(t, "["+want+"]", func() *process {
			return s.kubectl("get", "node", "crib", "-o", `jsonpath={"["}{.status.conditions[?(@.status=="True")].type}{"]"}`)
		})
	}
	rules := 0
	round := func(resource, lastPod, condition string) {
		t.Helper()
		s.crib("fault", "add", "StopContainer", "--pod", lastPod, "--hold").ok()
		s.crib("node", "pressure", resource).ok()
		if rules++; rules > 1 {
			s.crib("fault", "clear", fmt.Sprint(rules-1)).ok()
		}
		awaitConditions(condition + " Ready")
		awaitOutput(t, `"waiting": 1`, func() *process { return s.crib("fault", "list", "-o", "json") })
		s.crib("node", "pressure", "none").ok()
	}
	round("memory", "guaranteed", "MemoryPressure")
	contains(t, s.crictl("images").ok(), "busybox")
	round("disk", "within-request", "DiskPressure")
	equal(t, "the unused image is left", strings.Contains(s.crictl("images").ok(), "busybox"), false)
	round("pid", "last", "PIDPressure")
	s.crib("fault", "clear").ok()
	awaitConditions("Ready")
	s.apply(pod("afterwards", "", 0))
	s.awaitReady("afterwards")

	var evicted []string
	log := must(os.ReadFile(filepath.Join(s.status().DataDir, "kube/logs/kubelet.log")))(t)
	for _, match := range regexp.MustCompile(`pods evicted, waiting for pod to be cleaned up" pods=\["default/(.*)"`).FindAllSubmatch(log, -1) {
		evicted = append(evicted, string(match[1]))
	}
	equal(t, "the order", strings.Join(evicted, " "), strings.Join(order, " "))
	statuses := s.kubectl("get", "pods", "-o", `jsonpath={range .items[*]}{.metadata.name} {.status.reason} {.status.message}{"\n"}{end}`).ok()
	for _, p := range pods {
		contains(t, statuses, p.name+" Evicted The node was low on resource: "+p.lowOn)
	}
}
