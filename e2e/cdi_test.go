//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const vendorSpec = `
cdiVersion: 0.7.0
kind: vendor.test/card
containerEdits:
  env: [DRIVER=1]
  mounts: [{hostPath: %s, containerPath: /opt/driver, options: [ro, nosuid, nodev, bind]}]
devices:
- {name: path, containerEdits: {env: [CARD=spec], deviceNodes: [{path: /dev/cards/0, hostPath: /dev/zero}]}}
- {name: numbers, containerEdits: {deviceNodes: [{path: /dev/card1, type: c, major: 1, minor: 7}]}}
- {name: tmpfs, containerEdits: {mounts: [{hostPath: tmpfs, containerPath: /scratch, type: tmpfs, options: [size=1m]}]}}
- {name: group, containerEdits: {additionalGids: [0, 44]}}
- {name: moved, containerEdits: {env: [FROM=etc]}}
- {name: hook, containerEdits: {hooks: [{hookName: createContainer, path: /bin/true}]}}
- {name: absent, containerEdits: {deviceNodes: [{path: /dev/absent}]}}
- {name: file, containerEdits: {deviceNodes: [{path: /dev/file, hostPath: /etc/passwd}]}}
- {name: unnumbered, containerEdits: {deviceNodes: [{path: /dev/x, type: c, major: 4000, minor: 1}]}}
- {name: option, containerEdits: {mounts: [{hostPath: /etc, containerPath: /x, options: [bind, idmap]}]}}
`

func TestCDI(t *testing.T) {
	s := up(t)
	install := func(path, spec string) {
		s.crib("shell", "--", "install", "-D", s.write("spec", spec), path).ok()
	}
	install("/etc/cdi/vendor.yaml", fmt.Sprintf(vendorSpec, s.write("driver", "firmware")))
	install("/etc/cdi/broken.json", "{")
	pod := s.runPod(podConfig())
	with := func(devices ...string) *cri.ContainerConfig {
		config := containerConfig(idle)
		for _, name := range devices {
			config.CDIDevices = append(config.CDIDevices, &cri.CDIDevice{Name: "vendor.test/card=" + name})
		}
		return config
	}

	config := with("path", "path", "moved")
	config.Annotations = map[string]string{"cdi.k8s.io/test": "vendor.test/card=numbers,vendor.test/card=tmpfs"}
	config.Envs = []*cri.KeyValue{{Key: "CARD", Value: []byte("config")}}
	config.Mounts = append(config.Mounts, &cri.Mount{HostPath: s.dir, ContainerPath: "/opt/driver"})
	id := s.startIn(pod, config)
	equal(t, "variables", s.sh(id, "echo $DRIVER $CARD $FROM"), "1 spec etc")
	equal(t, "device numbers", s.sh(id, "stat -c %t:%T /dev/cards/0 /dev/card1"), "1:5\n1:7")
	equal(t, "the spec's mount", s.sh(id, "cat /opt/driver"), "firmware")
	s.shFails(id, "echo >/opt/driver", "Read-only")
	contains(t, s.sh(id, "grep /scratch /proc/mounts"), "tmpfs", "size=1024k")

	install("/var/run/cdi/new.json", `{"cdiVersion": "0.5.0", "kind": "vendor.test/card", "devices": [{"name": "moved", "containerEdits": {"env": ["FROM=run"]}}]}`)
	equal(t, "a new spec in /var/run/cdi wins", s.sh(s.startIn(pod, with("moved")), "echo $FROM $DRIVER"), "run")

	if s.status().IDs.Mode == "single" {
		wantCode(t, errorOf(s.tryCreate(pod, with("group"))), codes.FailedPrecondition, "gid 44")
	} else {
		contains(t, s.sh(s.startIn(pod, with("group")), "id -G"), " 44")
	}

	wantCode(t, errorOf(s.tryCreate(pod, with("unknown"))), codes.FailedPrecondition, "unresolvable CDI devices vendor.test/card=unknown", "/etc/cdi/broken.json")
	for device, message := range map[string]string{
		"hook": "does not support OCI hooks", "absent": "no such device at /dev/absent", "file": "no such device at /etc/passwd",
		"unnumbered": "no device 4000:1", "option": `"idmap"`,
	} {
		wantCode(t, errorOf(s.tryCreate(pod, with(device))), codes.InvalidArgument, message, "/etc/cdi/vendor.yaml")
	}
	config = with()
	config.Annotations = map[string]string{"cdi.k8s.io/test": "card"}
	wantCode(t, errorOf(s.tryCreate(pod, config)), codes.InvalidArgument, `invalid CDI device name "card"`)
}
