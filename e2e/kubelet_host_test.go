//go:build e2e

package e2e

import (
	"os"
	"testing"
)

// Each of these two mounts is enough to end a kubelet.
func TestKubeletOnAHostWithOddMounts(t *testing.T) {
	s := newSandbox(t)
	// Only root can mount WSL2's 9p, which leaves a plain space in its options. No file system escapes a no-break space.
	const script = "lower='Program\u00a0Files'" + `
		mount -t tmpfs none /mnt; mkdir -p /mnt/Docker/host "$lower" other
		mount -t overlay -o "lowerdir=$lower:other" none /mnt/Docker/host
		unknown=data/crib/default/kube/kubelet; mkdir -p $unknown; mount -t ramfs none $unknown
		trap 'crib down; umount $unknown; crib reset --yes' EXIT

		crib up; crib kubelet --manifests "$pods" & kubelet=$!
		until crictl ps --quiet --name hello 2>/dev/null | grep .; do kill -0 $kubelet; sleep 0.2; done
		crib shell -- grep Docker /proc/mounts
		kill $kubelet; wait

		echo 'localStorageCapacityIsolation: true' >measure.yaml
		if crib kubelet --config-patch measure.yaml; then exit 1; fi

		touch /mnt/Docker/mine
		if crib kubelet; then exit 1; fi`
	s.env = append(s.env, "pods="+binDir+"/examples/pods")
	run := s.nested(script)
	contains(t, run.ok(), "/mnt/Docker/host overlay") // the node keeps it
	contains(t, run.stderr.String(), "the kubelet may not know the file system", "failed to get rootfs info", "the rest of /mnt/Docker would go with it; unmount it")
}

func TestGuestKubeletWithoutTheCPUController(t *testing.T) {
	s := exclusiveSandbox(t)
	// The guest's systemd delegates cpu too. So crib starts one level down, where only memory and pids arrive.
	const script = `cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); mkdir less; echo $$ >less/cgroup.procs
		echo +memory +pids >cgroup.subtree_control; exec crib up`
	cmd := s.command("systemd-run", "--user", "--scope", "-p", "Delegate=yes", "env", "XDG_RUNTIME_DIR="+s.dir+"/run", "sh", "-e", s.write("up.sh", script))
	cmd.Env = append(cmd.Env, "XDG_RUNTIME_DIR="+os.Getenv("XDG_RUNTIME_DIR"))
	start(t, cmd).ok()
	contains(t, s.crib("status").ok(), "enforced for memory, pids")

	for _, pod := range []string{"first", "second"} {
		kubelet := s.kubeletWith(readOnlyPort, map[string]string{pod: "cpu: 500m, memory: 64Mi"})
		equal(t, "the memory limit", s.sh(s.awaitContainer(pod), "cat /sys/fs/cgroup/memory.max"), "67108864")
		contains(t, kubelet.stderr.String(), "pods get no cgroups of their own")
		kubelet.interrupt()
	}
}
