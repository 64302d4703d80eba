//go:build e2e

package e2e

import (
	"os"
	"testing"
)

// The sandbox is a user namespace below the test's, so the kernel locks the flags that a script sets.
func TestMountFlagsThatTheHostLocks(t *testing.T) {
	t.Parallel()
	const show = "; crib up; crib run --rm -v $PWD/volume:/volume:ro crib.internal/host cat /proc/mounts; crib reset --yes"
	t.Run("noatime /sys", func(t *testing.T) {
		sys := os.Getenv("CRIB_TEST_NOATIME_SYS")
		if sys == "" {
			t.Skip("the host lacks a sysfs with noatime, which scripts/laptop mounts")
		}
		out := newSandbox(t).nested("mkdir volume; mount --bind " + sys + " /sys" + show).ok()
		contains(t, out, "/sys sysfs ro,nosuid,nodev,noexec,noatime,nodiratime")
	})
	t.Run("a volume", func(t *testing.T) {
		out := newSandbox(t).nested("mkdir volume; mount -t tmpfs -o nosuid,nodev,noexec,noatime none volume" + show).ok()
		contains(t, out, "/volume tmpfs ro,nosuid,nodev,noexec,noatime")
	})
	t.Run("read-only /sys", func(t *testing.T) {
		s := newSandbox(t)
		s.write("pod.json", `{"metadata": {"name": "p", "namespace": "e2e", "uid": "p"}, "linux": {"security_context": {"privileged": true}}}`)
		s.write("container.json", `{"metadata": {"name": "c"}, "image": {"image": "crib.internal/host"},
			"command": ["sleep", "1000"], "linux": {"security_context": {"privileged": true}}}`)
		out := s.nested(`for sys in /sys $CRIB_TEST_NOATIME_SYS; do mount -o remount,bind,ro $sys; done
			crib up; crictl --timeout 1m exec -s $(crictl --timeout 1m run container.json pod.json) cat /proc/mounts; crib reset --yes`).ok()
		contains(t, out, "/sys sysfs ro,")
	})
}

func TestMountTheHostsStore(t *testing.T) {
	const nixAndGuix = `mkdir root; mount -t tmpfs none root; cd root
		for entry in /*; do
			case $entry in /nix | /gnu | /run | /lost+found | /root) continue; esac
			if [ -L $entry ]; then cp -P $entry .; elif [ -d $entry ]; then mkdir .$entry; mount --rbind $entry .$entry; fi
		done
		mkdir -p old run nix/store/system/sw/bin gnu/store/package
		printf '#!/bin/sh\necho from the store\n' >gnu/store/package/hello; chmod +x gnu/store/package/hello
		ln -s /gnu/store/package/hello nix/store/system/sw/bin; ln -s /nix/store/system run/current-system
		pivot_root . old; cd /; umount -l /old
		crib up; crib run --rm crib.internal/host hello; crib reset --yes`
	contains(t, newSandbox(t).nested(nixAndGuix).ok(), "from the store")
}
