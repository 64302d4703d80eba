package doctor

import (
	"fmt"
	"regexp"

	"crib/internal/usertext"
)

// whyNoNamespaces is only for after a failure: most of these signs are also seen where crib works.
func (h Host) whyNoNamespaces() Finding {
	for _, kind := range []string{"user", "mnt", "pid", "uts", "ipc", "cgroup", "net"} {
		if name := "user.max_" + kind + "_namespaces"; h.sysctl(name) == "0" {
			return switchedOff(name, 15000)
		}
	}
	if name := "kernel.unprivileged_userns_clone"; h.UID != 0 && h.sysctl(name) == "0" {
		return switchedOff(name, 1)
	}
	// Check the label too: inside Docker the host's sysctl shows, but Docker's own profile is what applies.
	label := h.read("/proc/self/attr/current")
	if h.sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1" && label == "unconfined" {
		return h.needsProfile()
	}
	if h.status("Seccomp") == "2" {
		return fatal("namespaces",
			"a seccomp filter, such as a container's default profile, is likely to be refusing user namespaces",
			"start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined "+
				"--security-opt systempaths=unconfined")
	}
	return fatal("namespaces", "this host does not let you make a user namespace and be root in it",
		"run crib outside any chroot, and look for a limit that is used up or a denial by a security module",
		"sysctl user", "sudo dmesg | grep -i denied")
}

func switchedOff(sysctl string, value int) Finding {
	return fatal("namespaces", "namespaces are switched off: sysctl "+sysctl+" is 0",
		"switch them on, which needs sudo once",
		fmt.Sprintf("echo %s=%d | sudo tee -a /etc/sysctl.d/99-crib.conf", sysctl, value), "sudo sysctl --system")
}

// needsProfile is for Ubuntu, where a program without a profile may make a user namespace
// but has no capabilities in it.
func (h Host) needsProfile() Finding {
	path := regexp.MustCompile(`[\\"*?\[\]{}^@]`).ReplaceAllString(h.Binary, `\$0`) // AppArmor reads the path as a glob
	profile := fmt.Sprintf(`abi <abi/4.0>, profile crib "%s" flags=(unconfined) { userns, }`, path)
	return fatal("namespaces", "AppArmor restricts user namespaces to programs whose profile allows them",
		"install a profile for this binary, which needs sudo once, and again if you move the binary",
		`printf '%s\n' `+usertext.ShellQuote(profile)+" | sudo tee /etc/apparmor.d/crib",
		"sudo apparmor_parser -r /etc/apparmor.d/crib")
}
