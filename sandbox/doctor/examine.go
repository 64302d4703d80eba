package doctor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// Trial is the result of a dry run of a start.
type Trial struct {
	Layout    layout.Layout
	LayoutErr error
	IDs       api.IDs
	Cgroup    api.Cgroup
	Err       error
}

// Examine returns a finding for each check. It leaves out those that a failure kept the trial from reaching.
func (h Host) Examine(trial Trial) []Finding {
	findings := []Finding{passed("kernel", "Linux %s", h.Kernel), h.descriptors()}
	if trial.LayoutErr != nil {
		problem, fix, _ := strings.Cut(trial.LayoutErr.Error(), "; ")
		findings = append(findings, fatal("folders", problem, fix))
	} else {
		findings = append(findings, passed("folders", "sockets go in %s", trial.Layout.Run))
	}
	if trial.Err == nil {
		findings = append(findings, passed("namespaces", "you can make them, with a network"))
		if trial.LayoutErr == nil {
			findings = append(findings, passed("data", "%s can hold overlays and programs", trial.Layout.Data))
		}
	}
	if trial.IDs.Mode != "" {
		findings = append(findings, ids(trial.IDs))
	}
	findings = append(findings, h.limits(trial.Cgroup), h.logout(trial.Cgroup), h.route(), h.resolver(), h.ports())
	if trial.Err == nil {
		return findings
	}
	failure, _ := h.diagnose(trial.Err)
	if failure.Summary != trial.Err.Error() {
		failure.Summary += " (" + trial.Err.Error() + ")"
	}
	return append(slices.DeleteFunc(findings, func(f Finding) bool { return f.Check == failure.Check }), failure)
}

func ids(ids api.IDs) Finding {
	const usual = 65536 // images use ids up to nobody's 65534
	switch count := min(ids.UIDs, ids.GIDs); {
	case ids.Mode == api.SingleID:
		problem, fix, found := strings.Cut(ids.WhySingle, "; ")
		if !found {
			fix = "start crib where you have subordinate ids"
		}
		return warning("ids", "a single id: "+problem,
			"containers run only as their root, and every file of an image is root's", fix)
	case count < usual:
		return warning("ids", fmt.Sprintf("only %d ids", count),
			fmt.Sprintf("containers cannot run as an id from %d up, such as nobody, "+
				"and files of those ids become root's", count),
			"add a range of 65536 that no one else has to /etc/subuid and /etc/subgid, "+
				`with "sudo usermod --add-subuids FIRST-LAST --add-subgids FIRST-LAST $USER"`)
	}
	return passed("ids", "%d user ids and %d group ids", ids.UIDs, ids.GIDs)
}

func (h Host) limits(own api.Cgroup) Finding {
	const cost = "CPU, memory and process limits are not enforced"
	const boot = "boot with systemd.unified_cgroup_hierarchy=1 on the kernel's command line"
	delegate := []string{
		"sudo mkdir -p /etc/systemd/system/user@.service.d",
		`printf '[Service]\nDelegate=cpu cpuset io memory pids\n' | ` +
			`sudo tee /etc/systemd/system/user@.service.d/delegate.conf`,
		"sudo systemctl daemon-reload",
	}
	missing := slices.DeleteFunc([]string{"cpu", "memory", "pids"}, func(c string) bool {
		return slices.Contains(own.Controllers, c)
	})
	switch {
	case len(missing) == 0:
		return passed("limits", "enforced for %s", strings.Join(own.Controllers, ", "))
	case own.Exists():
		list := strings.Join(missing, ", ")
		return warning("limits", "your cgroup lacks controllers: "+list, "limits are not enforced for "+list,
			"have systemd delegate them, then log in again", delegate...)
	case h.has("/sys/fs/cgroup/unified"):
		return warning("limits", "cgroups are hybrid, with the controllers on v1", cost, boot)
	case !h.has("/sys/fs/cgroup/cgroup.controllers"):
		return warning("limits", "cgroups are v1, or not mounted", cost, boot)
	case !h.has("/run/systemd/system"):
		return warning("limits", "there is no systemd to delegate a cgroup", cost,
			"start crib alone in a cgroup that you may write to")
	}
	problem, _, _ := strings.Cut(own.WhyNone, "; ")
	return warning("limits", problem, cost,
		"have systemd delegate a cgroup, then log in again, not by su or sudo", delegate...)
}

const (
	moreDescriptors  = "raise it for this shell, and for later ones in /etc/security/limits.conf"
	raiseDescriptors = "sudo prlimit --pid $$ --nofile=:524288"
)

func (h Host) fewDescriptors() string {
	return fmt.Sprintf("the hard limit on open files is %d", h.OpenFiles)
}

// descriptors ignores the soft limit, which Go raises by itself.
func (h Host) descriptors() Finding {
	if h.OpenFiles < 4096 {
		return warning("descriptors", h.fewDescriptors(), `many pods or streams at once fail with "too many open files"`,
			moreDescriptors, raiseDescriptors)
	}
	return passed("descriptors", "up to %d open files", h.OpenFiles)
}

func (h Host) route() Finding {
	for line := range strings.Lines(h.read("/proc/net/route")) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[1] == "00000000" {
			return passed("network", "a route leads out by %s; crib picks subnets that overlap none of yours", fields[0])
		}
	}
	return warning("network", "there is no default IPv4 route", "pods cannot reach the Internet, and pulls may fail",
		`connect to a network, or work offline with "crib image load"`)
}

func (h Host) resolver() Finding {
	for line := range strings.Lines(h.read("/etc/resolv.conf")) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
			if server, err := netip.ParseAddr(fields[1]); err == nil {
				return passed("dns", "crib passes pods' queries to %s, and follows changes to /etc/resolv.conf", server)
			}
		}
	}
	return warning("dns", "/etc/resolv.conf lists no nameserver", "names resolve only if a server listens on 127.0.0.1",
		"connect to a network, or add a nameserver line; crib needs no restart")
}

func (h Host) ports() Finding {
	if first := h.sysctl("net.ipv4.ip_unprivileged_port_start"); first != "" && first != "0" {
		return passed("ports", "pods can publish host ports from %s up (sysctl net.ipv4.ip_unprivileged_port_start)", first)
	}
	return passed("ports", "pods can publish any free host port")
}

// Release compares a running sandbox with the binary, which may have been replaced since.
func Release(running, binary, restart string) Finding {
	if running != binary {
		return warning("sandbox", fmt.Sprintf("it runs crib %s, and this is crib %s", running, binary),
			"the sandbox goes on as the release that started it", "restart it, which stops its pods", restart)
	}
	return passed("sandbox", "it is up, and runs this release")
}

// Silent is the finding for a sandbox whose node runs, but does not answer.
func Silent(restart string) Finding {
	return warning("sandbox", "its node does not answer", "commands and pods hang",
		"restart it, which stops its pods", restart)
}

// Container judges an attempt to run a container.
func Container(err error) Finding {
	if err != nil {
		return Finding{
			Check: "container", Level: Fatal, Summary: "a container does not run: " + err.Error(),
			Cost: "the sandbox starts, but pods fail", Fix: "see docs/troubleshooting.md for this text",
		}
	}
	return passed("container", "one has run, with a network and an exec")
}

// FastTime judges an attempt to give a program another clock.
func FastTime(err error) Finding {
	if err != nil {
		return warning("time", err.Error(), `time stays real: there is no "--time fast", and no step of a kubelet's clock`,
			"see docs/time.md for what the host must allow")
	}
	return passed("time", "a program can take the node's clock, so time can be fast")
}

// Crictl says how to get the usual client of the CRI.
func Crictl(onPath bool) Finding {
	if !onPath {
		return warning("crictl", "it is not on your PATH", "the lessons and most examples need it",
			"download it, with kubectl and the Kubernetes programs", "crib kube download", `eval "$(crib env)"`)
	}
	return passed("crictl", "it is on your PATH")
}

// Images judges how many stored images were unpacked with ids other than the user's present ones.
func Images(stale int, err error) Finding {
	switch {
	case err != nil:
		return warning("images", err.Error(), "the sandbox's server will not start",
			"do as that says, or delete the sandbox", "crib reset")
	case stale > 0:
		return warning("images", fmt.Sprintf("your subordinate ids have changed since %d of them were unpacked", stale),
			"those count as absent, and still take their space",
			"pull or load them again, or put the old ranges back in /etc/subuid and /etc/subgid")
	}
	return passed("images", "none was unpacked with other ids")
}
