//go:build e2e

package e2e

import (
	"archive/tar"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func withMounts(mounts ...*cri.Mount) *cri.ContainerConfig {
	config := containerConfig(idle)
	config.Mounts = mounts
	return config
}

// folder makes a folder with one file, "name", that holds the folder's name.
func (s *sandbox) folder(name string) string { return filepath.Dir(s.write(name+"/name", name)) }

// mountOptions returns the type and the options of the topmost mount at path.
func (s *sandbox) mountOptions(id, path string) string {
	s.t.Helper()
	return s.sh(id, `awk '$5 == "`+path+`" { found = $(NF-2) " " $6 } END { print found }' /proc/self/mountinfo`)
}

func TestMountSources(t *testing.T) {
	s := up(t)
	missing, link, dangling := filepath.Join(s.dir, "not/yet"), filepath.Join(s.dir, "link"), filepath.Join(s.dir, "dangling")
	check(t, os.Symlink(s.folder("linked"), link))
	check(t, os.Symlink("nowhere", dangling))
	id := s.start(withMounts(
		&cri.Mount{HostPath: missing, ContainerPath: "/state", SelinuxRelabel: true},
		&cri.Mount{HostPath: link, ContainerPath: "relative/./path/"},
		&cri.Mount{HostPath: s.folder("first"), ContainerPath: "/twice"},
		&cri.Mount{HostPath: s.folder("second"), ContainerPath: "/twice/"},
	))
	equal(t, "a missing host path", s.sh(id, "stat -c '%F %a %u' /state; echo -n kept >/state/file"), "directory 755 0")
	equal(t, "on the host", string(must(os.ReadFile(missing+"/file"))(t)), "kept")
	equal(t, "a link, at a relative path", s.sh(id, "cat /relative/path/name"), "linked")
	equal(t, "two at one path", s.sh(id, "cat /twice/name"), "second")

	pod := s.runPod(podConfig())
	for message, bad := range map[string]*cri.Mount{
		"make the missing host_path": {HostPath: dangling, ContainerPath: "/v"},
		"not a directory":            {HostPath: missing + "/file/below", ContainerPath: "/v"},
		"not an absolute path":       {HostPath: "relative", ContainerPath: "/v"},
		"something below /":          {HostPath: s.dir + "/unwanted", ContainerPath: "/"},
	} {
		wantCode(t, errorOf(s.tryCreate(pod, withMounts(bad))), codes.InvalidArgument, message)
	}
	equal(t, "a refused mount makes no folder", os.IsNotExist(errorOf(os.Stat(s.dir+"/unwanted"))), true)
}

func TestMountInsideAVolume(t *testing.T) {
	s := up(t)
	image := push(t, derive(t, []tar.Header{
		{Name: "data/name", Mode: 0o644}, {Name: "alias", Typeflag: tar.TypeSymlink, Linkname: "outer"},
	}))
	s.pull(image)
	inner := s.folder("inner")
	for name, outer := range map[string]*cri.Mount{
		"read-only":             {HostPath: s.folder("ro"), Readonly: true},
		"recursively read-only": {HostPath: s.folder("rro"), Readonly: true, RecursiveReadOnly: true},
		"an image":              {Image: &cri.ImageSpec{Image: image}, ImageSubPath: "data", Readonly: true},
		"another user's":        {HostPath: "/usr/share", Readonly: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := s.in(t)
			outer.ContainerPath = "/outer"
			config := withMounts(outer)
			config.Image.Image = image
			listing := "ls -A /outer | grep -vx -e deep -e single"
			before := s.sh(s.start(config), listing)

			config.Mounts = append(config.Mounts,
				&cri.Mount{HostPath: inner, ContainerPath: "/alias/deep/folder"},
				&cri.Mount{HostPath: inner + "/name", ContainerPath: "/outer/single"})
			id := s.start(config)
			equal(t, "the inner mounts", s.sh(id, "cat /outer/deep/folder/name /outer/single"), "innerinner")
			equal(t, "the volume's own entries", s.sh(id, listing), before)
			s.sh(id, "touch /outer/deep/folder/new")
			for _, path := range []string{"/outer/new", "/outer/deep/new", "/outer/$(" + listing + " | head -n1)"} {
				s.shFails(id, "touch "+path, "Read-only")
			}
			if filepath.Dir(outer.GetHostPath()) == s.dir { // as a kubelet updates a Secret
				check(t, os.WriteFile(outer.GetHostPath()+"/later", []byte("update"), 0o644))
				equal(t, "a later file", s.sh(id, "cat /outer/later"), "update")
			}
		})
	}
}

func TestMountTheNodesDev(t *testing.T) {
	s := up(t)
	const nodeMounts = "grep ' /dev' /proc/self/mountinfo"
	before := s.crib("shell", "--", "sh", "-c", nodeMounts).ok()
	podConfig := podConfig()
	podConfig.Linux.SecurityContext.Privileged = true
	pod := s.runPod(podConfig)
	s.sh(s.startIn(pod, containerConfig(idle)), "touch /dev/shm/of-the-pod")
	for propagation := range cri.MountPropagation_name {
		log := s.write("termination-log", "")
		config := withMounts(
			&cri.Mount{HostPath: "/dev", ContainerPath: "/dev", Propagation: cri.MountPropagation(propagation)},
			&cri.Mount{HostPath: log, ContainerPath: "/dev/termination-log"})
		config.Tty, config.Linux.SecurityContext.Privileged = true, true
		config.Devices = []*cri.Device{{HostPath: "/dev/zero", ContainerPath: "/dev/extra"}}
		id := s.startIn(pod, config)
		s.sh(id, "test ! -e /dev/extra")
		contains(t, s.info(id), "the devices are left out")
		s.sh(id, "test -c /dev/null && test -e /dev/shm/of-the-pod && echo -n bye >/dev/termination-log")
		equal(t, "the termination log", string(must(os.ReadFile(log))(t)), "bye")
		equal(t, "the terminal", s.sh(id, "readlink /proc/1/fd/0"), "/dev/pts/0")
		equal(t, "entries", s.sh(id, "ls /dev | grep -vxc termination-log"), s.crib("shell", "--", "sh", "-c", "ls /dev | grep -vxc termination-log").ok())
	}
	equal(t, "the node's mounts", s.crib("shell", "--", "sh", "-c", nodeMounts).ok(), before)

	id := must(s.tryCreate(pod, withMounts(
		&cri.Mount{HostPath: "/dev", ContainerPath: "/host/dev", Propagation: cri.MountPropagation_PROPAGATION_BIDIRECTIONAL},
		&cri.Mount{HostPath: s.folder("inner"), ContainerPath: "/host/dev/absent"})))(t)
	wantCode(t, s.tryStart(id), codes.InvalidArgument, "absent", "bidirectional")
}

func TestMountOverTheDefaults(t *testing.T) {
	s := up(t)
	id := s.start(withMounts(
		&cri.Mount{HostPath: s.folder("etc"), ContainerPath: "/etc", Readonly: true},
		&cri.Mount{HostPath: s.write("hosts", "hosts"), ContainerPath: "/etc/hosts"},
		&cri.Mount{HostPath: s.folder("shm"), ContainerPath: "/dev/shm"},
		&cri.Mount{HostPath: "/proc", ContainerPath: "/proc"},
		&cri.Mount{HostPath: "/sys", ContainerPath: "/sys", Readonly: true},
		&cri.Mount{HostPath: "/", ContainerPath: "/host", Readonly: true, Propagation: cri.MountPropagation_PROPAGATION_HOST_TO_CONTAINER},
	))
	equal(t, "volumes", s.sh(id, "cat /etc/name /etc/hosts /dev/shm/name /host"+s.dir+"/hosts"), "etchostsshmhosts")
	equal(t, "the pod's file, in a volume", s.sh(id, "cat /etc/hostname"), s.sh(id, "hostname"))
	contains(t, s.sh(id, "cat /proc/1/cmdline"), "crib-node")
	equal(t, "the node's /sys", s.sh(id, "ls /sys/class/net /sys/fs/cgroup"), s.crib("shell", "--", "busybox", "ls", "/sys/class/net", "/sys/fs/cgroup").ok())
}

func TestMountDefaults(t *testing.T) {
	s := up(t)
	config := containerConfig(idle)
	config.Tty, config.Devices = true, []*cri.Device{{HostPath: "/dev/zero"}}
	id := s.start(config)
	for path, want := range map[string]string{
		"/proc": "proc rw,nosuid,nodev,noexec", "/sys": "sysfs ro,nosuid,nodev,noexec",
		"/dev/pts": "devpts rw,nosuid,noexec", "/dev/mqueue": "mqueue rw,nosuid,nodev,noexec", "/dev/shm": "tmpfs rw,relatime",
	} {
		contains(t, s.mountOptions(id, path), want)
	}
	equal(t, "/dev", s.mountOptions(id, "/dev"), "tmpfs rw,nosuid")
	equal(t, "a path that the config does not protect", s.mountOptions(id, "/proc/sys"), "")
	s.sh(id, "echo on the console >/dev/console")
	s.awaitLog(id, "on the console")

	s.crib("run", "--rm", busybox, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward").fails(1, "Read-only")
	equal(t, "what crib run masks", s.crib("run", "--rm", busybox, "stat", "-c", "%t:%T", "/proc/interrupts").ok(), "1:3")
}
