//go:build e2e

package e2e

import (
	"context"
	"net"
	"os"
	"path/filepath"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

const (
	// csiDriverName is also the name under which this test binary is that driver. See TestMain.
	csiDriverName = "tmpfs.csi.test"
	csiSocket     = "/var/lib/kubelet/plugins_registry/" + csiDriverName
)

// csiDriver asks for what real drivers do: privilege, and the kubelet's folder with bidirectional propagation.
const csiDriver = `
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: ` + csiDriverName + `}
spec: {attachRequired: false, volumeLifecycleModes: [Ephemeral]}
---
apiVersion: v1
kind: Pod
metadata: {name: driver}
spec:
  terminationGracePeriodSeconds: 1
  volumes:
  - {name: bin, hostPath: {path: $BIN/e2e.test}}
  - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
  - {name: dev, hostPath: {path: /dev, type: Directory}}
  containers:
  - name: main
    image: busybox
    command: [` + csiDriverName + `]
    securityContext: {privileged: true}
    volumeMounts:
    - {name: bin, mountPath: /usr/sbin/` + csiDriverName + `}
    - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
    - {name: dev, mountPath: /dev}
`

const csiUser = `
apiVersion: v1
kind: Pod
metadata: {name: user}
spec:
  terminationGracePeriodSeconds: 1
  volumes: [{name: data, csi: {driver: ` + csiDriverName + `, volumeAttributes: {text: from the driver}}}]
  containers: [{name: main, image: busybox, command: [sleep, 1d], volumeMounts: [{name: data, mountPath: /data}]}]
`

// checkOwnCSIDriver shows that a mount made in one pod reaches the kubelet and another pod, and goes again.
func checkOwnCSIDriver(s *sandbox) {
	s.apply(csiDriver)
	s.awaitField("csinode/crib", "{.spec.drivers[*].name}", csiDriverName)
	s.apply(csiUser)
	s.awaitReady("user")
	equal(s.t, "the volume", s.inPod("user", "stat -fc %T /data; cat /data/text").ok(), "tmpfs\nfrom the driver")
	const mounts = "grep -c " + csiDriverName + ".volume /proc/mounts"
	equal(s.t, "the node's mounts", s.inShell(mounts), "1")
	s.kubectl("delete", "pod", "user").ok()
	equal(s.t, "the node's mounts", s.inShell(mounts+" || true"), "0")
	s.kubectl("delete", "pod", "driver").ok()
}

// tmpfsDriver gives each volume a tmpfs with one file. It registers itself, as a real driver's sidecar would.
type tmpfsDriver struct {
	registration.UnimplementedRegistrationServer
	csi.UnimplementedNodeServer
}

func serveCSI() error {
	listener, err := net.Listen("unix", csiSocket)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	registration.RegisterRegistrationServer(server, tmpfsDriver{})
	csi.RegisterNodeServer(server, tmpfsDriver{})
	return server.Serve(listener)
}

func (tmpfsDriver) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type: registration.CSIPlugin, Name: csiDriverName, Endpoint: csiSocket, SupportedVersions: []string{"1.0.0"},
	}, nil
}

func (tmpfsDriver) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (tmpfsDriver) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: "crib"}, nil
}

func (tmpfsDriver) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{}, nil
}

func (tmpfsDriver) NodePublishVolume(_ context.Context, r *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	if err := os.MkdirAll(r.GetTargetPath(), 0o755); err != nil {
		return nil, err
	}
	if err := unix.Mount(csiDriverName+".volume", r.GetTargetPath(), "tmpfs", 0, ""); err != nil {
		return nil, err
	}
	err := os.WriteFile(filepath.Join(r.GetTargetPath(), "text"), []byte(r.GetVolumeContext()["text"]), 0o644)
	return &csi.NodePublishVolumeResponse{}, err
}

func (tmpfsDriver) NodeUnpublishVolume(_ context.Context, r *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	if err := unix.Unmount(r.GetTargetPath(), 0); err != nil {
		return nil, err
	}
	return &csi.NodeUnpublishVolumeResponse{}, os.Remove(r.GetTargetPath())
}
