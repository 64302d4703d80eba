//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	staticCPUs  = readOnlyPort + "cpuManagerPolicy: static\ncpuManagerReconcilePeriod: 500ms\nreservedSystemCPUs: '0'\n"
	allManagers = staticCPUs + `topologyManagerPolicy: single-numa-node
memoryManagerPolicy: Static
evictionHard: {memory.available: 100Mi}
reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}]
`
)

// kubeletWith starts a kubelet on one sleeping pod for each entry of limits.
func (s *sandbox) kubeletWith(patch string, limits map[string]string, flags ...string) *process {
	s.t.Helper()
	pods := filepath.Join(s.dir, "pods")
	check(s.t, os.RemoveAll(pods))
	check(s.t, os.Mkdir(pods, 0o755))
	for name, limit := range limits {
		s.write("pods/"+name+".yaml", fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  terminationGracePeriodSeconds: 0
  containers: [{name: %[1]s, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {%[2]s}}}]
`, name, limit))
	}
	kubelet := s.crib(append([]string{"kubelet", "--manifests", pods, "--config-patch", s.write("patch.yaml", patch)}, flags...)...)
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Log(&kubelet.stderr)
		}
	})
	return kubelet
}

// awaitOnReadOnlyPort returns a page of the kubelet's, once that has the text.
func (s *sandbox) awaitOnReadOnlyPort(path, text string) (page string) {
	s.t.Helper()
	within(s.t, 3*testTimeout, text+" in the kubelet's "+path, func() bool {
		get := s.crib("shell", "--", "busybox", "wget", "-qO-", "http://127.0.0.1:10255"+path)
		get.code()
		page = get.stdout.String()
		if strings.Contains(page, text) {
			return true
		}
		time.Sleep(300 * time.Millisecond) // each look costs two processes
		return false
	})
	return page
}

// wantMachine checks what the kubelet takes its machine to be, and that "crib node status" agrees.
func (s *sandbox) wantMachine(cpus int, memory, swap uint64) {
	s.t.Helper()
	metrics := s.awaitOnReadOnlyPort("/metrics/cadvisor", "machine_cpu_cores{")
	for name, want := range map[string]uint64{"cpu_cores": uint64(cpus), "memory_bytes": memory, "swap_bytes": swap} {
		value := regexp.MustCompile(`machine_` + name + `{.*} (\S+)`).FindStringSubmatch(metrics)[1]
		equal(s.t, name, must(strconv.ParseFloat(value, 64))(s.t), float64(want))
	}
	var status struct {
		BootID   string
		Capacity struct{ CPUs int }
	}
	check(s.t, json.Unmarshal([]byte(s.crib("node", "status", "-o", "json").ok()), &status))
	equal(s.t, "CPUs in the status", status.Capacity.CPUs, cpus)
	contains(s.t, metrics, `boot_id="`+status.BootID+`"`)
}

func (s *sandbox) cpuset(id string) string {
	resources := s.containerStatus(id).GetResources().GetLinux()
	return resources.GetCpusetCpus() + " on " + resources.GetCpusetMems()
}

// checkResourceManagers returns the kubelet, and a container that has CPUs of its own.
func checkResourceManagers(s *sandbox) (kubelet *process, pinned string) {
	kubelet = s.kubeletWith(allManagers, map[string]string{
		"pinned": "cpu: 8, memory: 130560Mi, hugepages-2Mi: 512Mi", // all of a NUMA node's memory, so not node 0's
		"wide":   "cpu: 40, memory: 1Gi",                           // fits on the machine, but on neither node
		"shared": "",
	}, "--cpus=64", "--numa=2", "--memory=256Gi", "--swap=4Gi", "--hugepages=2Mi=512")
	pinned, shared := s.awaitContainer("pinned"), s.awaitContainer("shared")
	equal(s.t, "the exclusive cpuset", s.cpuset(pinned), "32-39 on 1")
	eventually(s.t, "the other pod to lose those CPUs", func() bool { return strings.HasPrefix(s.cpuset(shared), "0-31,40-63 on") })
	contains(s.t, s.info(pinned), "the cpuset is recorded but not applied")
	s.awaitOnReadOnlyPort("/pods", "TopologyAffinityError")
	s.wantMachine(64, 256<<30, 4<<30)
	return kubelet, pinned
}

func TestShape(t *testing.T) {
	s := newSandbox(t)
	s.crib("up", "--cpus=2", "--numa=4").fails(2, "more NUMA nodes than the 2 CPUs")
	s.crib("kube", "up", "--memory=1Gi", "--hugepages=1Gi=2").fails(2, "--hugepages 1Gi=2", "raise --memory")
	s.crib("kubelet", "--memory=4GB").fails(2, "--memory", "not a size such as")
	equal(t, "a refusal leaves no data folder", os.IsNotExist(errorOf(os.Stat(s.dir+"/data"))), true)

	kubelet, pinned := checkResourceManagers(s)
	equal(t, "CPUs that a pod sees", s.sh(pinned, "grep -c ^processor /proc/cpuinfo"), "64")
	contains(t, s.crib("node", "status").ok(), "64 (pretended)", "512 of 2Mi", "but not applied")
	s.crib("up", "--cpus=64", "--memory=262144Mi").ok()
	s.crib("up", "--cpus=8", "--numa=2", "--disk=1Gi").fails(1, "to change its cpus and disk", "crib down")
	kubelet.interrupt()
	s.crib("down").ok()

	cpuState, memoryState := s.dir+"/data/crib/default/kube/kubelet/cpu_manager_state", s.dir+"/data/crib/default/kube/kubelet/memory_manager_state"
	s.crib("kubelet", "--cpus=64", "--numa=4").fails(1, "--cpus 64 --numa 2 --memory 256Gi --hugepages 2Mi=512", "delete "+memoryState+",")
	s.crib("kubelet").fails(1, "this machine's CPUs", "delete "+cpuState+" and "+memoryState)
	s.crib("node", "status").fails(3, "not running")
	check(t, os.Remove(cpuState))
	check(t, os.Remove(memoryState))

	// The fix works, and without flags the machine is the real one.
	var host unix.Sysinfo_t
	check(t, unix.Sysinfo(&host))
	kubelet = s.kubeletWith(readOnlyPort, nil)
	realCPUs := strings.Count("\n"+string(must(os.ReadFile("/proc/cpuinfo"))(t)), "\nprocessor")
	s.wantMachine(realCPUs, host.Totalram*uint64(host.Unit), host.Totalswap*uint64(host.Unit))
	kubelet.interrupt()
}

// Each cpuset differs from what the kubelet would choose if it missed the threads, their numbering or the caches.
func TestCoresAndCaches(t *testing.T) {
	const (
		top  = "version: 1\ncluster: false\nnode: {cpus: 16, threads: 2, %s}\n"
		with = "kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: '0', cpuManagerPolicyOptions: {%s: 'true'}}\nsteps:\n"
		pod  = "  - apply: {apiVersion: v1, kind: Pod, metadata: {name: p%d}, spec: {containers: [{name: main, " +
			"image: crib.internal/host, command: [sleep, 1d], resources: {limits: {cpu: %[1]d, memory: 64Mi}}}]}}\n"
		gets    = `  - expect: {within: 20s, run: 'grep -F ''"main":"%s"'' $KUBELET_DIR/cpu_manager_state'}` + "\n"
		refused = `  - expect: {within: 20s, object: pod/p3, that: '.status.reason == "SMTAlignmentError"'}` + "\n"
		status  = "  - expect: {within: 1s, run: 'crib node status | grep -A1 \"2 in each core, numbered apart\" | grep \"2 L3\"'}\n"
	)
	newSandbox(t).checkEndings(0, "", []ending{
		{steps: fmt.Sprintf(top+with, "siblings: adjacent", "full-pcpus-only") +
			fmt.Sprintf(pod, 3) + refused + fmt.Sprintf(pod, 2) + fmt.Sprintf(gets, "2-3"), verdict: "pass"},
		{steps: fmt.Sprintf(top+with, "l3-caches: 2", "prefer-align-cpus-by-uncorecache") +
			fmt.Sprintf(pod, 8) + fmt.Sprintf(gets, "4-7,12-15") + status, verdict: "pass"},
	}, "--parallel", "2")
}

func TestLargestShape(t *testing.T) {
	s := newSandbox(t)
	s.up("--cpus=1024", "--numa=64", "--memory=4Ti", "--swap=8Gi", "--hugepages=2Mi=512,1Gi=100", "--disk=2Ti")
	s.clusterUp("--config-patch", s.write("patch.yaml", staticCPUs))
	node := s.kubectl("get", "node", "crib", "-o", "jsonpath={.status.capacity} swap {.status.nodeInfo.swap.capacity}").ok()
	contains(t, node, `"cpu":"1024"`, `"memory":"4Ti"`, `"hugepages-2Mi":"1Gi"`, `"hugepages-1Gi":"100Gi"`, fmt.Sprint("swap ", 8<<30))
	disk := s.kubectl("get", "node", "crib", "-o", "jsonpath={.status.capacity.ephemeral-storage}").ok() // its unit differs by release
	equal(t, "the disk", new(resource.MustParse(disk)).Value(), 2<<40)

	s.apply(`{apiVersion: v1, kind: Pod, metadata: {name: huge}, spec: {containers: [{name: main, image: crib.internal/host,
  command: [sleep, 1d], resources: {limits: {cpu: 1008, memory: 3Ti, hugepages-1Gi: 100Gi}}}]}}`)
	contains(t, s.cpuset(s.awaitContainer("main")), "16-1023 on") // every NUMA node but that of the reserved CPU
}

func TestGuestShape(t *testing.T) {
	s := exclusiveSandbox(t)
	kubelet, pinned := checkResourceManagers(s)
	equal(t, "the memory limit", s.sh(pinned, "cat /sys/fs/cgroup/memory.max"), strconv.Itoa(130560<<20))
	equal(t, "the limits on all pods", s.cgroupFiles("kubepods", "memory.max", "cpu.weight"), "max,100")
	kubelet.interrupt()
}

// cgroupFiles returns the content of files in one of the sandbox's cgroups, with commas in between.
func (s *sandbox) cgroupFiles(group string, names ...string) string {
	s.t.Helper()
	dir := filepath.Join(s.status().Limits.Cgroup, group)
	var values []string
	for _, name := range names {
		values = append(values, strings.TrimSpace(string(must(os.ReadFile(filepath.Join(dir, name)))(s.t))))
	}
	return strings.Join(values, ",")
}

// awaitEnforcement returns the reason of the event with which a kubelet at --v=3 has set the limits on all pods.
func (p *process) awaitEnforcement() (reason string) {
	p.t.Helper()
	event := regexp.MustCompile(`\w*NodeAllocatableEnforce\w+`)
	within(p.t, 3*testTimeout, "the limits on all pods", func() bool {
		reason = event.FindString(p.stderr.String())
		return reason != ""
	})
	return reason
}

// The guest's systemd delegates no cpuset controller.
func TestGuestSmallShape(t *testing.T) {
	s := exclusiveSandbox(t)
	pods := map[string]string{"free": "", "limited": "memory: 20Mi"}
	kubelet := s.kubeletWith("", pods, "--cpus=1", "--memory=128Mi", "--", "--v=3")
	equal(t, "the event", kubelet.awaitEnforcement(), "NodeAllocatableEnforced")
	equal(t, "the limits on all pods", s.cgroupFiles("kubepods", "memory.max", "cpu.weight"), "max,100")

	const allocate = "dd if=/dev/zero of=/dev/null bs=150M count=1"
	equal(t, "exit code past the node's memory", s.trySh(s.awaitContainer("free"), allocate).GetExitCode(), 0)
	limited := s.awaitContainer("limited")
	pod := regexp.MustCompile(`kubepods/burstable/pod\w+`).FindString(s.info(limited))
	equal(t, "the pod's own limit", s.cgroupFiles(pod, "memory.max"), strconv.Itoa(20<<20))
	equal(t, "exit code past its own limit", s.trySh(limited, allocate).GetExitCode(), 137)
	kubelet.interrupt()
}
