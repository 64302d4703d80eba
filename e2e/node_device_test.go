//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

const (
	gpu = "example.com/gpu" // from a device plugin
	nic = "nic.example.com" // from a DRA plugin
)

func (s *sandbox) device(args ...string) *process {
	return s.crib(append([]string{"node", "device"}, args...)...)
}

func (s *sandbox) awaitPlugin(name, state string) {
	s.t.Helper()
	kind := map[string]string{gpu: "device", nic: "DRA"}[name]
	awaitOutput(s.t, fmt.Sprintf("%s; the %s plugin is %s", name, kind, state), func() *process { return s.crib("node", "status") })
}

// awaitField waits for a JSONPath of some objects to give exactly that text.
func (s *sandbox) awaitField(objects, path, want string) {
	s.t.Helper()
	awaitOutput(s.t, "<"+want+">", func() *process { return s.kubectl("get", objects, "-o", "jsonpath=<"+path+">") })
}

// devicePod adds to a pod's spec, and to the resources of its container.
func devicePod(name, spec, resources string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  automountServiceAccountToken: false
  %s
  containers:
  - {name: main, image: crib.internal/host, command: [sh, -c, "trap exit TERM; sleep 1d & wait"], resources: {%s}}
`, name, spec, resources)
}

func gpuPod(name string, count int) string {
	return devicePod(name, "", fmt.Sprintf("limits: {%s: %d}", gpu, count))
}

const secondNUMANodesNIC = `
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: far}
spec:
  devices:
    requests:
    - name: nic
      exactly:
        deviceClassName: nic.example.com
        selectors: [{cel: {expression: 'device.attributes["nic.example.com"].numaNode == 1'}}]
`

// listDevices prints a container's devices twice: as its variables name them, and as they are in /dev.
const listDevices = `echo $(env | grep EXAMPLE_COM | sort) $(find /dev -path '*example.com*' -exec test -c {} ';' -print | sort)`

func TestDevices(t *testing.T) {
	s := newSandbox(t)
	s.up("--cpus", "4", "--numa", "2", "--device", gpu+"=4", "--dra-device", nic+"=2")
	s.awaitPlugin(gpu, "waiting for a kubelet")
	// The kubelet may ask for a pod's claim before the API server's node authorizer allows that. It asks again at its next sync.
	s.clusterUp("--feature-gates", "ResourceHealthStatus=true", "--config-patch",
		s.write("patch.yaml", "{topologyManagerPolicy: single-numa-node, nodeStatusUpdateFrequency: 500ms, syncFrequency: 5s}"))
	trace := s.tracing()
	const (
		allocatable = `{.status.allocatable.example\.com/gpu}`
		published   = "{.items[*].spec.devices[*].name}"
		health      = "{..allocatedResourcesStatus..health}"
		restarts    = "{.status.phase} {..restartCount}"
	)
	seen := map[string]string{
		"one":   "EXAMPLE_COM_GPU_0=/dev/example.com/gpu/0 /dev/example.com/gpu/0",
		"two":   "EXAMPLE_COM_GPU_2=/dev/example.com/gpu/2 EXAMPLE_COM_GPU_3=/dev/example.com/gpu/3 /dev/example.com/gpu/2 /dev/example.com/gpu/3",
		"claim": "NIC_EXAMPLE_COM_1=/dev/nic.example.com/1 /dev/nic.example.com/1",
	}
	wantDevices := func(s *sandbox, restartCount int) {
		s.t.Helper()
		for pod, want := range seen {
			s.awaitField("pod/"+pod, restarts, fmt.Sprint("Running ", restartCount))
			awaitOutput(s.t, want+"\n", func() *process { return s.inPod(pod, listDevices) })
		}
	}
	// Each step builds on the last.
	step := func(name string, run func(s *sandbox)) {
		if !t.Run(name, func(t *testing.T) { run(s.in(t)) }) {
			t.FailNow()
		}
	}

	step("a pod gets devices of one NUMA node", func(s *sandbox) {
		s.awaitField("node/crib", allocatable, "4")
		s.apply(gpuPod("three", 3))
		s.awaitField("pod/three", "{.status.reason}", "TopologyAffinityError")
		s.apply(gpuPod("one", 1))
		s.awaitReady("one")
		s.apply(secondNUMANodesNIC + gpuPod("two", 2) +
			devicePod("claim", "resourceClaims: [{name: nic, resourceClaimName: far}]", "claims: [{name: nic}]"))
		wantDevices(s, 0)
		inOrder(s.t, trace.stdout.String(), "<- Allocate.*example.com/gpu=0", "-> CreateContainer.*example.com/gpu=0")
		inOrder(s.t, trace.stdout.String(), "<- NodePrepareResources.*nic.example.com/claim=", "-> CreateContainer.*nic.example.com/claim=")
	})

	step("health", func(s *sandbox) {
		// Kubelet 1.34 shows a DRA device's health only to a pod that calls the claim by the claim's own name.
		// After a reboot it would list that device twice (kubernetes#140274), so this pod lasts for one step.
		s.apply(devicePod("health", "resourceClaims: [{name: far, resourceClaimName: far}]", "claims: [{name: far}]"))
		s.awaitReady("health")
		defer func() { s.kubectl("delete", "pod", "health").ok() }()
		s.device(gpu, "0", "unhealthy").ok()
		s.device(nic, "1", "unhealthy").ok()
		contains(s.t, s.crib("node", "status").ok(), "unhealthy: 0", "unhealthy: 1")
		s.awaitField("node/crib", allocatable, "3")
		s.awaitField("resourceslices", published, "0")
		s.awaitField("pod/one", health, "Unhealthy")
		s.awaitField("pod/health", health, "Unhealthy")
		s.device(gpu, "0", "healthy").ok()
		s.device(nic, "1", "healthy").ok()
		s.awaitField("node/crib", allocatable, "4")
		s.awaitField("resourceslices", published, "0 1")
		s.awaitField("pod/one", health, "Healthy")
		inOrder(s.t, trace.stdout.String(), "device 0 of example.com/gpu is unhealthy", "device 1 of nic.example.com is healthy")
	})

	step("plugins register with a new kubelet", func(s *sandbox) {
		s.crib("kube", "stop", "kubelet").ok()
		s.awaitPlugin(gpu, "listening")
		s.device(gpu, "1", "unhealthy").ok()
		s.kubectl("delete", "resourceslices", "--all").ok()
		s.crib("kube", "start", "kubelet").ok()
		s.awaitPlugin(gpu, "registered")
		s.awaitPlugin(nic, "registered")
		s.awaitField("node/crib", allocatable, "3")
		s.awaitField("resourceslices", published, "0 1")
		wantDevices(s, 0)
	})

	step("pods keep their devices through a power cut", func(s *sandbox) {
		// A kubelet that gets its pods before the plugin is back refuses them (kubernetes#128043), as on a slow host.
		s.crib("node", "disconnect", "1h").ok()
		s.reboot("--power-cut").ok()
		s.awaitPlugin(gpu, "registered")
		s.crib("node", "reconnect").ok()
		wantDevices(s, 1)
		contains(s.t, s.crib("node", "status").ok(), "unhealthy: 1")
	})

	step("a stopped plugin stays so", func(s *sandbox) {
		s.device(gpu, "stop").ok()
		s.device(nic, "stop").ok()
		s.awaitField("node/crib", allocatable, "0")
		s.crib("kube", "restart", "kubelet").ok()
		s.reboot("--power-cut").ok()
		s.awaitField("pod/one", "{.status.reason}", "UnexpectedAdmissionError")
		s.awaitPlugin(gpu, "stopped")
		s.awaitPlugin(nic, "stopped")
		contains(s.t, s.device(gpu, "start").ok(), "is running")
		contains(s.t, s.device(nic, "start").ok(), "is running")
		s.awaitField("node/crib", allocatable, "3")
		s.awaitField("pod/claim", restarts, "Running 2")
		inOrder(s.t, trace.stdout.String(), "plugin of example.com/gpu is stopped", "the power is cut", "plugin of example.com/gpu is started", "ListAndWatch")
	})

	step("a restarted plugin serves on", func(s *sandbox) {
		s.device(nic, "restart").ok()
		s.awaitPlugin(nic, "registered")
		contains(s.t, s.inShell("ls /var/run/cdi"), nic)
		s.kubectl("delete", "pod", "claim").ok()
		equal(s.t, "the CDI specs", s.inShell("ls /var/run/cdi"), "example.com_gpu.yaml")
	})

	step("a user's own plugin and spec", func(s *sandbox) {
		s.crib("shell", "--", "install", "-D", s.write("spec", fmt.Sprintf(vendorSpec, s.write("driver", "firmware"))), "/etc/cdi/vendor.yaml").ok()
		s.serveOwnPlugin()
		s.apply(devicePod("own", "", "limits: {vendor.test/card: 1}"))
		s.awaitReady("own")
		equal(s.t, "what the pod sees", s.inPod("own", "echo $CARD $(cat /opt/driver; ls /dev/cards)").ok(), "spec firmware0")
	})
}

// ownPlugin has one device, which is in vendorSpec.
type ownPlugin struct {
	deviceplugin.UnimplementedDevicePluginServer
}

func (ownPlugin) GetDevicePluginOptions(context.Context, *deviceplugin.Empty) (*deviceplugin.DevicePluginOptions, error) {
	return &deviceplugin.DevicePluginOptions{}, nil
}

func (ownPlugin) ListAndWatch(_ *deviceplugin.Empty, stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	err := stream.Send(&deviceplugin.ListAndWatchResponse{Devices: []*deviceplugin.Device{{ID: "a", Health: deviceplugin.Healthy}}})
	<-stream.Context().Done()
	return err
}

func (ownPlugin) Allocate(context.Context, *deviceplugin.AllocateRequest) (*deviceplugin.AllocateResponse, error) {
	card := &deviceplugin.ContainerAllocateResponse{CdiDevices: []*deviceplugin.CDIDevice{{Name: "vendor.test/card=path"}}}
	return &deviceplugin.AllocateResponse{ContainerResponses: []*deviceplugin.ContainerAllocateResponse{card}}, nil
}

// serveOwnPlugin works from outside the sandbox, as a plugin under a debugger would.
func (s *sandbox) serveOwnPlugin() {
	folder := s.kubeFile("kubelet/device-plugins")
	listener := must(net.Listen("unix", folder+"/own.sock"))(s.t)
	server := grpc.NewServer()
	deviceplugin.RegisterDevicePluginServer(server, ownPlugin{})
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(server.Stop)

	conn := must(grpc.NewClient("unix://"+folder+"/kubelet.sock", grpc.WithTransportCredentials(insecure.NewCredentials())))(s.t)
	defer conn.Close()
	request := &deviceplugin.RegisterRequest{Version: deviceplugin.Version, Endpoint: "own.sock", ResourceName: "vendor.test/card"}
	must(deviceplugin.NewRegistrationClient(conn).Register(s.ctx, request))(s.t)
}

func TestBadDevices(t *testing.T) {
	s := newSandbox(t)
	s.crib("up", "--device", "gpu=4").fails(2, "must be like example.com/gpu")
	s.crib("up", "--dra-device", nic+"=0").fails(2, "the count must be from 1")
	s.crib("up", "--device", gpu).fails(2, "want a name and a count")
	s.device(gpu, "stop").fails(3, "is not running")

	s.up("--device", gpu+"=2")
	s.device("example.com/gpv", "stop").fails(1, "example.com/gpv", gpu)
	s.device(nic, "0", "unhealthy").fails(1, nic)
	s.device(gpu, "2", "unhealthy").fails(1, "its indexes are 0 to 1")
	s.device(gpu, "first", "unhealthy").fails(2, "not the index of a device")
	s.device(gpu, "0", "ill").fails(2, "healthy or unhealthy")
	s.device(gpu, "halt").fails(2, `"stop"`)
	equal(t, "events", s.crib("trace", "--no-follow", "-o", "json").ok(), "")
	contains(t, s.device(gpu, "start").ok(), "will start with the next kubelet")
}
