//go:build e2e

package e2e

import (
	"archive/tar"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"crib/cri/client"
	"crib/lab/nodeview"
)

var driversDir = flag.String("drivers", "", "the folder with the programs of examples/explore/drivers")

const exampleDriver = "folders.example.com"

// copyExampleDriver gives the test examples/driver with its archive, as the guide's reader has them, and returns the workload.
func (s *sandbox) copyExampleDriver() string {
	t := s.t
	check(t, os.CopyFS(s.dir, os.DirFS(binDir+"/examples/driver")))
	program := layerFile{tar.Header{Name: "driver", Mode: 0o755}, must(os.ReadFile(binDir + "/driver"))(t)}
	image := must(mutate.Config(withFiles(t, program), v1.Config{Entrypoint: []string{"/driver"}}))(t)
	check(t, tarball.WriteToFile(s.dir+"/driver.tar", must(name.NewTag("folders:dev"))(t), image))
	return string(must(os.ReadFile(s.dir + "/workload.yaml"))(t))
}

func withFaults(workload string, rules ...string) string {
	return strings.Replace(workload, "steps:\n", "steps:\n  - fault: {"+strings.Join(rules, "}\n  - fault: {")+"}\n", 1)
}

func TestADriverIsTracedAndBlamed(t *testing.T) {
	s := newSandbox(t)
	s.write("upset.yaml", withFaults(s.copyExampleDriver(),
		"method: NodeStageVolume, plugin: "+exampleDriver+", after: true, error: DeadlineExceeded, times: 1",
		"method: NodePublishVolume, after: true, do: kill-plugin, times: 1",
		"method: NodeUnpublishVolume, do: power-cut, times: 1"))
	out := s.cribTest(1, "upset.yaml", "--time", "fast", "--trace", "trace.jsonl", "--report", "report.html").stdout.String()
	inOrder(t, out, "released is broken: the driver refuses to release a published volume, with NotFound", "driver +"+exampleDriver)
	var lines strings.Builder
	for line := range strings.Lines(string(must(os.ReadFile(s.dir + "/trace.jsonl"))(t))) {
		var e struct{ Kind, Method, Plugin, Code, Text string }
		if check(t, json.Unmarshal([]byte(line), &e)); e.Plugin == exampleDriver {
			fmt.Fprintln(&lines, e.Kind, e.Method, e.Code, e.Text)
		}
	}
	inOrder(t, lines.String(), "call GetInfo", "call NodeGetInfo", "call NodeStageVolume +volume data", "the plugin answers OK",
		"reply NodeStageVolume DeadlineExceeded", "reply NodeStageVolume OK", "the driver "+exampleDriver+" gets SIGKILL",
		"reply NodePublishVolume (Unavailable|Canceled)", "reply NodePublishVolume OK", "the power is cut", "reply NodeUnpublishVolume NotFound")
	for _, file := range []string{"trace.jsonl", "report.html"} {
		text := string(must(os.ReadFile(filepath.Join(s.dir, file)))(t))
		contains(t, text, "stagingTargetPath")
		equal(t, file+" has the volume's secret", strings.Contains(text, "open-sesame"), false)
	}
}

func TestADriverUnderTheShell(t *testing.T) {
	s := newSandbox(t)
	s.up("--device", "example.com/gpu=1")
	s.clusterUp("--without", "storage,metrics,load-balancer")
	s.crib("node", "device", exampleDriver, "kill").fails(1, "there is no device or driver")
	s.crib("node", "device", "example.com/gpu", "kill").fails(1, "crib's own", "restart-plugin")
	driver := s.crib("shell", "--", "env", "NODE_NAME=crib", "driver")
	s.awaitField("csinode/crib", "{.spec.drivers[*].name}", exampleDriver)
	inOrder(t, s.crib("node", "status").ok(), "driver +"+exampleDriver+", a CSIPlugin at .*, is running")
	s.crib("fault", "add", "GetPluginInfo", "--plugin", exampleDriver, "--error", "Aborted").ok()
	socket := s.dir + "/csi.sock" // its own path is too long for an address
	check(t, os.Symlink(s.status().DataDir+"/kube/kubelet/plugins/"+exampleDriver+"/csi.sock", socket))
	identify := func() codes.Code {
		sidecar := must(client.Dial(socket))(t)
		defer sidecar.Close()
		return status.Code(errorOf(csi.NewIdentityClient(sidecar).GetPluginInfo(s.ctx, &csi.GetPluginInfoRequest{})))
	}
	eventually(t, "a fault to hit a sidecar's call", func() bool { return identify() == codes.Aborted })
	s.crib("node", "device", exampleDriver, "stop").fails(1, "only crib's own plugins")
	s.crib("node", "device", exampleDriver, "restart").ok()
	equal(t, "the driver's exit code", driver.code(), 143)
	s.crib("node", "device", exampleDriver, "kill").fails(1, "is not running")
	equal(t, "a sidecar's call to a driver that has ended", identify(), codes.Unavailable)
	inOrder(t, s.crib("trace", "--no-follow", "--method", "Register").ok(), "-> Register +example.com/gpu", "<- Register .*OK")
}

// seesItsNode has a plain pod and a privileged one look at the node, before and after a power cut.
const seesItsNode = `version: 1
cluster: false
node: {cpus: 48, numa: 3, memory: 96Gi}
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        volumes: [{name: sys, hostPath: {path: /sys}}, {name: out, hostPath: {path: $OUT}}]
        containers:
          - &plain
            name: plain
            image: crib.internal/host
            command: [sh, -c, &look 'echo $(test ! -w /usr/bin && cat /proc/sys/kernel/random/boot_id /sys/devices/system/cpu/online /host/devices/system/node/node2/distance; head -1 /proc/meminfo; cut -d. -f1 /proc/uptime) >>/out/$0; exec sleep 1d', plain]
            volumeMounts: [{name: sys, mountPath: /host}, {name: out, mountPath: /out}]
          - <<: *plain
            name: nests
            command: [sh, -c, 'unshare -Urnpf --mount-proc mount -t sysfs sysfs /mnt && exec sh -c "$0" nests', *look]
            securityContext: {privileged: true}
  - &both {wait: {run: 'id=$(crib node status | awk "/boot id/ {print \$3}"); grep -q $id $OUT/plain && grep -q $id $OUT/nests'}}
  - do: power-cut
  - *both
  - expect: {run: 'crictl exec $(crictl ps -q --name plain) cut -d. -f1 /proc/uptime >$OUT/exec'}
`

func (s *sandbox) checkPodsSeeTheirNode(flags ...string) {
	t, out := s.t, scratchDir(s.t)
	began := time.Now()
	s.cribTest(0, append(flags, s.write("sees.yaml", strings.ReplaceAll(seesItsNode, "$OUT", out)))...)
	for _, file := range []string{"plain", "nests", "exec"} {
		text := string(must(os.ReadFile(filepath.Join(out, file)))(t))
		if file != "exec" {
			equal(t, text+": lines with the node's shape", strings.Count(text, " 0-47 20 20 10 MemTotal: 100663296 kB "), 2)
		}
		var uptime float64
		must(fmt.Sscan(text[strings.LastIndex(text, " ")+1:], &uptime))(t)
		equal(t, text+": has the node's uptime", uptime <= time.Since(began).Seconds(), nodeview.CanShowUptime())
	}
}

func TestPodsSeeTheirNode(t *testing.T) { newSandbox(t).checkPodsSeeTheirNode() }

// The tests named TestDrivers run only in "scripts/test drivers".

func (s *sandbox) explore(code int, args ...string) string {
	p := s.crib(append([]string{"explore"}, args...)...)
	if got := p.codeWithin(60 * testTimeout); got != code {
		s.t.Fatalf("%q exited with %d, want %d:\n%s%s", p.Args, got, code, &p.stdout, &p.stderr)
	}
	_, summary, _ := strings.Cut(p.stdout.String(), "\n\n")
	s.t.Logf("explore: %s", strings.ReplaceAll(summary, "\n", "\nexplore: "))
	return p.stdout.String()
}

func TestDriversPlantedBugIsFoundBlind(t *testing.T) {
	s := exclusiveSandbox(t)
	s.copyExampleDriver()
	out := s.explore(1, "workload.yaml", "--plugin", exampleDriver, "--confirm", containerd("runc"))
	inOrder(t, out, "FINDING +released: the driver refuses to release a published volume", "it is confirmed")
	found := regexp.MustCompile(`crib test (\S+)`).FindStringSubmatch(out)[1]
	manifest := string(must(os.ReadFile(s.dir + "/deploy/driver.yaml"))(t))
	s.write("deploy/driver.yaml", regexp.MustCompile(`args: \[\] +# (\S+).*`).ReplaceAllString(manifest, "args: $1"))
	s.cribTest(0, found)
}

func TestDriversOfOthers(t *testing.T) {
	for _, c := range []struct{ file, program, plugin, method string }{
		{"dra-example-driver", "dra-example-kubeletplugin", "gpu.example.com", "NodeUnprepareResources"},
		{"sample-device-plugin", "sample-device-plugin", "example.com/resource", "Allocate"},
		{"csi-hostpath", "hostpathplugin", "hostpath.csi.k8s.io", "NodeUnstageVolume"},
	} {
		t.Run(c.file, func(t *testing.T) {
			if _, err := os.Stat(filepath.Join(*driversDir, c.program)); err != nil {
				t.Skip("the host lacks", c.program)
			}
			s, path := exclusiveSandbox(t), binDir+"/examples/explore/drivers/"+c.file+".yaml"
			s.up()
			for _, image := range regexp.MustCompile(`registry\.k8s\.io/\S+`).FindAllString(string(must(os.ReadFile(path))(t)), -1) {
				s.crib("image", "pull", image).ok()
			}
			p := s.crib("explore", "--plugin", c.plugin, "--out", "found", path)
			if p.codeWithin(60*testTimeout) > 1 { // what it finds is the driver's business, or the kubelet's
				t.Errorf("no verdict:\n%s", &p.stderr)
			}
			t.Log("explore:", strings.ReplaceAll(p.stdout.String(), "\n", "\nexplore: "))
			contains(t, string(must(os.ReadFile(s.dir+"/found/trials-0-of-1.jsonl"))(t)), `"method":"`+c.method, `"kind":"kill-plugin"`)
		})
	}
}
