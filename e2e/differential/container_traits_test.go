//go:build e2e

package differential

import (
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// containerTraits apply in this order, so of two that set one field the later counts.
var containerTraits = []trait[containerDraft]{
	{50, "labels", func(d *containerDraft) {
		d.Labels, d.Annotations = map[string]string{"tier": "web", "app": "x"}, map[string]string{"note": "é"}
	}},
	{5, "attempt", func(d *containerDraft) { d.Metadata.Attempt = 2 }},

	{3, "ignores signals", func(d *containerDraft) { d.Command = script("trap '' TERM USR1", idle) }},
	{10, "exits 0", exitWith(0)},
	{10, "exits 3", exitWith(3)},
	{10, "args", func(d *containerDraft) { d.Command, d.Args = d.Command[:1], d.Command[1:] }},
	{2, "missing program", func(d *containerDraft) { d.Command = []string{"missing"} }},
	{1, "not a program", func(d *containerDraft) { d.Command = []string{"/etc/group"} }},
	{8, "stop signal", func(d *containerDraft) { d.StopSignal = cri.Signal_SIGNAL_SIGUSR1 }},
	{8, "tty", func(d *containerDraft) { d.Tty = true }},
	{10, "stdin", func(d *containerDraft) { d.Stdin = true }},
	{5, "working dir", func(d *containerDraft) { d.WorkingDir = "/tmp" }},
	{4, "new working dir", func(d *containerDraft) { d.WorkingDir = "/new/dir" }},
	{1, "relative working dir", func(d *containerDraft) { d.WorkingDir = "tmp" }},
	{1, "working dir is a file", func(d *containerDraft) { d.WorkingDir = "/etc/group" }},

	{15, "env", func(d *containerDraft) { d.setEnv("A=1", "EMPTY=", "A=a=b", "B=$(A) é") }},
	{5, "env overrides", func(d *containerDraft) { d.setEnv("PATH=/bin", "HOME=/h", "HOSTNAME=h", "TERM=vt100") }},
	{2, "empty HOME", func(d *containerDraft) { d.setEnv("HOME=") }},
	{1, "env not UTF-8", func(d *containerDraft) { d.setEnv("LATIN=\xe9") }},

	{5, "image with uid and gid", func(d *containerDraft) { d.Image.Image = images[1] }},
	{5, "image with user name", func(d *containerDraft) { d.Image.Image = images[2] }},
	{5, "image with groups", func(d *containerDraft) { d.Image.Image = images[3] }},
	{30, "image by id", func(d *containerDraft) { d.Image.Image = d.side.ids[d.Image.Image] }},
	{1, "absent image", func(d *containerDraft) { d.Image.Image = "busybox:absent" }},
	{10, "uid", func(d *containerDraft) { d.security.RunAsUser = id(1000) }},
	{4, "uid in passwd", func(d *containerDraft) { d.security.RunAsUser = id(33) }},
	{3, "uid 0", func(d *containerDraft) { d.security.RunAsUser = id(0) }},
	{6, "uid and gid", func(d *containerDraft) { d.security.RunAsUser, d.security.RunAsGroup = id(1000), id(3000) }},
	{1, "gid alone", func(d *containerDraft) { d.security.RunAsGroup = id(3000) }},
	{4, "user name", func(d *containerDraft) { d.security.RunAsUser, d.security.RunAsUsername = nil, "nobody" }},
	{1, "unknown user name", func(d *containerDraft) { d.security.RunAsUser, d.security.RunAsUsername = nil, "absent" }},
	{10, "groups", func(d *containerDraft) { d.security.SupplementalGroups = []int64{5000, 33, 5000} }},
	{8, "strict groups", func(d *containerDraft) { d.security.SupplementalGroupsPolicy = cri.SupplementalGroupsPolicy_Strict }},

	{6, "add capabilities", func(d *containerDraft) { d.setCapabilities("NET_ADMIN sys_time", "CHOWN") }},
	{6, "drop all", func(d *containerDraft) { d.setCapabilities("NET_BIND_SERVICE", "ALL") }},
	{2, "add all", func(d *containerDraft) { d.setCapabilities("ALL", "SYS_ADMIN") }},
	{1, "add and drop all", func(d *containerDraft) { d.setCapabilities("ALL", "ALL") }},
	{1, "unknown capability", func(d *containerDraft) { d.setCapabilities("NO_SUCH", "") }},
	{2, "capability with CAP_", func(d *containerDraft) { d.setCapabilities("CAP_NET_ADMIN", "CAP_CHOWN") }},
	{2, "ambient capability", func(d *containerDraft) {
		d.security.Capabilities = &cri.Capability{AddAmbientCapabilities: []string{"NET_BIND_SERVICE"}}
	}},
	{6, "privileged", func(d *containerDraft) { d.security.Privileged = true }},
	{10, "no new privileges", func(d *containerDraft) { d.security.NoNewPrivs = true }},
	{10, "read-only root", func(d *containerDraft) { d.security.ReadonlyRootfs = true }},
	{3, "no masked paths", func(d *containerDraft) { d.security.MaskedPaths, d.security.ReadonlyPaths = nil, nil }},
	{4, "default seccomp", func(d *containerDraft) { d.security.Seccomp = &cri.SecurityProfile{} }},
	{2, "no seccomp field", func(d *containerDraft) { d.security.Seccomp = nil }},
	{3, "local seccomp", func(d *containerDraft) {
		d.security.Seccomp = &cri.SecurityProfile{ProfileType: cri.SecurityProfile_Localhost, LocalhostRef: d.side.dir + "/seccomp.json"}
	}},
	{1, "missing seccomp", func(d *containerDraft) {
		d.security.Seccomp = &cri.SecurityProfile{ProfileType: cri.SecurityProfile_Localhost, LocalhostRef: d.side.dir + "/absent.json"}
	}},
	{3, "SELinux", func(d *containerDraft) { d.security.SelinuxOptions = &cri.SELinuxOption{Type: "spc_t", Level: "s0:c1"} }},
	{2, "AppArmor unconfined", func(d *containerDraft) {
		d.security.Apparmor = &cri.SecurityProfile{ProfileType: cri.SecurityProfile_Unconfined}
	}},
	{1, "AppArmor default", func(d *containerDraft) { d.security.Apparmor = &cri.SecurityProfile{} }},
	{1, "AppArmor localhost", func(d *containerDraft) {
		d.security.Apparmor = &cri.SecurityProfile{ProfileType: cri.SecurityProfile_Localhost, LocalhostRef: "web"}
	}},
	{8, "target", func(d *containerDraft) {
		d.security.NamespaceOptions.Pid, d.target = cri.NamespaceMode_TARGET, d.other
		if d.other != nil {
			d.security.NamespaceOptions.TargetId = d.side.ids[d.other.name]
		}
	}},

	{10, "volume", func(d *containerDraft) { d.mount("volume", "/data") }},
	{5, "read-only volume", func(d *containerDraft) { d.mount("volume", "/config").Readonly = true }},
	{3, "recursive read-only", func(d *containerDraft) {
		m := d.mount("volume", "/frozen")
		m.Readonly, m.RecursiveReadOnly = true, true
	}},
	{3, "inner volume first", func(d *containerDraft) {
		d.mount("probe", "/outer/inner")
		d.mount("volume", "/outer").Readonly = true
	}},
	{4, "file volume", func(d *containerDraft) { d.mount("file", "/dev/termination-log") }},
	{10, "own hosts", func(d *containerDraft) { d.mount("file", "/etc/hosts") }},
	{3, "own passwd", func(d *containerDraft) { d.mount("passwd", "/etc/passwd") }},
	{3, "own shm", func(d *containerDraft) { d.mount("volume", "/dev/shm") }},
	{3, "volume by link", func(d *containerDraft) { d.mount("link", "/var/run/linked/") }},
	{2, "missing host path", func(d *containerDraft) { d.mount("absent/"+d.LogPath, "/made") }},
	{1, "relative mount", func(d *containerDraft) { d.mount("volume", "relative") }},
	{1, "relative host path", func(d *containerDraft) { d.mount("", "/near").HostPath = "volume" }},
	{1, "volume at /", func(d *containerDraft) { d.mount("volume", "/") }},
	{1, "volume in /proc", func(d *containerDraft) { d.mount("file", "/proc/version") }},
	{2, "/dev on /dev", func(d *containerDraft) { d.mount("", "/dev").HostPath = "/dev" }},
	{1, "file on a folder", func(d *containerDraft) { d.mount("file", "/home") }},
	{2, "relabel", func(d *containerDraft) { d.mount("volume", "/labelled").SelinuxRelabel = true }},
	{2, "host to container", func(d *containerDraft) {
		d.mount("volume", "/follows").Propagation = cri.MountPropagation_PROPAGATION_HOST_TO_CONTAINER
	}},
	{2, "image volume", func(d *containerDraft) {
		d.Mounts = append(d.Mounts, &cri.Mount{ContainerPath: "/image", Readonly: true, Image: &cri.ImageSpec{Image: d.side.ids[images[0]]}})
	}},
	{4, "device", func(d *containerDraft) {
		d.Devices = []*cri.Device{{HostPath: "/dev/net/tun", ContainerPath: "/dev/net/tun", Permissions: "rwm"}}
	}},
	{1, "renamed device", func(d *containerDraft) {
		d.Devices = []*cri.Device{{HostPath: "/dev/zero", ContainerPath: "/dev/extra", Permissions: "rwm"}}
	}},
	{1, "missing device", func(d *containerDraft) {
		d.Devices = []*cri.Device{{HostPath: "/dev/absent", ContainerPath: "/dev/extra", Permissions: "rwm"}}
	}},

	{5, "limits", func(d *containerDraft) {
		d.Linux.Resources.MemoryLimitInBytes, d.Linux.Resources.CpuShares = 256<<20, 102
	}},
	{5, "guaranteed", func(d *containerDraft) { d.Linux.Resources.OomScoreAdj = -997 }},
	{2, "no resources", func(d *containerDraft) { d.Linux.Resources = nil }},
	{1, "no metadata", func(d *containerDraft) { d.Metadata = nil }},
}
