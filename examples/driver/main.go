// Driver is a small CSI driver with a planted bug, for the guide "Test your driver" in docs/drivers.md.
// Each volume is a folder on the node. It registers itself, as a real driver's sidecar would.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net"
	"os"
	"path/filepath"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

const (
	name    = "folders.example.com"
	volumes = "/var/lib/kubelet/plugins/" + name
	socket  = volumes + "/csi.sock"
)

// The bug: /run outlasts a restart of the driver, but not a reboot.
var state = flag.String("state", "/run/"+name, "the `folder` in which to note each path that has been used")

type driver struct {
	registration.UnimplementedRegistrationServer
	csi.UnimplementedIdentityServer
	csi.UnimplementedNodeServer
}

func main() {
	flag.Parse()
	server := grpc.NewServer()
	registration.RegisterRegistrationServer(server, driver{})
	csi.RegisterIdentityServer(server, driver{})
	csi.RegisterNodeServer(server, driver{})
	own := listen(socket)
	go func() { log.Fatal(server.Serve(own)) }()
	log.Fatal(server.Serve(listen("/var/lib/kubelet/plugins_registry/" + name + "-reg.sock")))
}

func listen(path string) net.Listener {
	_ = os.MkdirAll(filepath.Dir(path), 0o755) // Listen says what is wrong
	_ = os.Remove(path)                        // the last run's
	listener, err := net.Listen("unix", path)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func (driver) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: name, VendorVersion: "dev"}, nil
}

func (driver) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type: registration.CSIPlugin, Name: name, Endpoint: socket, SupportedVersions: []string{"1.0.0"},
	}, nil
}

func (driver) NotifyRegistrationStatus(
	_ context.Context, verdict *registration.RegistrationStatus,
) (*registration.RegistrationStatusResponse, error) {
	if !verdict.GetPluginRegistered() {
		log.Fatal("the kubelet has refused the driver: ", verdict.GetError())
	}
	return &registration.RegistrationStatusResponse{}, nil
}

func (driver) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: os.Getenv("NODE_NAME")}, nil
}

func (driver) NodeGetCapabilities(
	context.Context, *csi.NodeGetCapabilitiesRequest,
) (*csi.NodeGetCapabilitiesResponse, error) {
	stages := &csi.NodeServiceCapability_RPC{Type: csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME}
	capability := &csi.NodeServiceCapability{Type: &csi.NodeServiceCapability_Rpc{Rpc: stages}}
	return &csi.NodeGetCapabilitiesResponse{Capabilities: []*csi.NodeServiceCapability{capability}}, nil
}

func (driver) NodeStageVolume(_ context.Context, r *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	if r.GetSecrets()["password"] == "" {
		return nil, status.Error(codes.PermissionDenied, "the volume's secret has no password")
	}
	return &csi.NodeStageVolumeResponse{}, mount(filepath.Join(volumes, r.GetVolumeId()), r.GetStagingTargetPath())
}

func (driver) NodePublishVolume(
	_ context.Context, r *csi.NodePublishVolumeRequest,
) (*csi.NodePublishVolumeResponse, error) {
	return &csi.NodePublishVolumeResponse{}, mount(r.GetStagingTargetPath(), r.GetTargetPath())
}

func (driver) NodeUnpublishVolume(
	_ context.Context, r *csi.NodeUnpublishVolumeRequest,
) (*csi.NodeUnpublishVolumeResponse, error) {
	return &csi.NodeUnpublishVolumeResponse{}, unmount(r.GetTargetPath())
}

func (driver) NodeUnstageVolume(
	_ context.Context, r *csi.NodeUnstageVolumeRequest,
) (*csi.NodeUnstageVolumeResponse, error) {
	return &csi.NodeUnstageVolumeResponse{}, unmount(r.GetStagingTargetPath())
}

func noteOf(target string) string { return fmt.Sprintf("%s/%x", *state, sha256.Sum256([]byte(target))) }

func mount(source, target string) error {
	err := errors.Join(os.MkdirAll(source, 0o755), os.MkdirAll(target, 0o755), os.MkdirAll(noteOf(target), 0o700))
	if err != nil {
		return err
	}
	from, _ := os.Stat(source)
	if to, _ := os.Stat(target); os.SameFile(from, to) {
		return nil // the call is a repeat
	}
	return unix.Mount(source, target, "", unix.MS_BIND, "")
}

func unmount(target string) error {
	if _, err := os.Stat(noteOf(target)); err != nil {
		return status.Errorf(codes.NotFound, "this driver has never mounted %s", target)
	}
	err := unix.Unmount(target, 0)
	if err == nil || errors.Is(err, unix.EINVAL) { // EINVAL: nothing is mounted there
		err = os.Remove(target)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the call is a repeat
	}
	return err
}
