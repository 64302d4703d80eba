package runtimes

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"crib/images"
	"crib/internal/rpc"
	"crib/lab/programs"
	"crib/lab/spec"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

const (
	// stateDir is where every node has it, since the shims' sockets are there whatever the configuration says.
	stateDir = "/run/containerd"
	socket   = stateDir + "/containerd.sock"
	shim     = "containerd-shim-runc-v2"

	// The annotations from which the OCI helper learns what a container is.
	typeAnnotation, imageAnnotation = "io.kubernetes.cri.container-type", "io.kubernetes.cri.image-name"
)

// Root returns the folder that has the runtime's images and containers.
func Root(l layout.Layout) string { return filepath.Join(dataDir(l), "root") }

func dataDir(l layout.Layout) string { return filepath.Join(l.Data, "containerd") }

func logFile(l layout.Layout) string { return filepath.Join(dataDir(l), "containerd.log") }

// findContainerd takes the name, or a path. The oldest releases are those that know all of the configuration below,
// and time namespaces.
func findContainerd(name string) (p Programs, err error) {
	p.Name = name
	path := name
	if name == spec.Containerd {
		path, err = lookPath(name)
	}
	if err == nil {
		p.Runtime, err = inspect(path, programs.Version{Major: 2, Minor: 1})
	}
	if err == nil {
		p.Shim, err = lookPath(shim, filepath.Dir(path))
	}
	if err != nil {
		return p, fmt.Errorf("%w; install containerd 2.1 or later, with its %s, as from "+
			"https://github.com/containerd/containerd/releases; no service needs to run", err, shim)
	}
	var problems []string
	for _, oci := range []programs.Program{
		{Path: "runc", Version: programs.Version{Major: 1, Minor: 2}},
		{Path: "crun", Version: programs.Version{Major: 1, Minor: 15}},
	} {
		if oci.Path, err = lookPath(oci.Path, filepath.Dir(path)); err == nil {
			p.OCI, err = inspect(oci.Path, oci.Version)
		}
		if err == nil {
			return p, nil
		}
		problems = append(problems, err.Error())
	}
	return p, fmt.Errorf("%s; install runc 1.2 or later, or crun 1.15 or later", strings.Join(problems, ", and "))
}

// config has containerd's defaults, but for its paths and what a user namespace forbids.
const config = `version = 3
root = %[1]q
state = "` + stateDir + `"
imports = []
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.nri.v1.nri"]
[grpc]
address = "` + socket + `"
[plugins.'io.containerd.grpc.v1.cri']
stream_server_address = "127.0.0.1"
stream_server_port = "%[2]d"
[plugins.'io.containerd.cri.v1.images'.registry]
config_path = "` + helperDir + `/hosts"
[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = "` + pauseImage + `"
[plugins.'io.containerd.cri.v1.runtime']
disable_apparmor = true
restrict_oom_score_adj = true
disable_hugetlb_controller = true
netns_mounts_under_state_dir = true
[plugins.'io.containerd.cri.v1.runtime'.cni]
bin_dirs = ["` + helperDir + `"]
conf_dir = "` + helperDir + `/net.d"
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
runtime_path = %[3]q
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
BinaryName = "` + OCIName + `"
NoNewKeyring = true # a user may have only 200 keys, and each pod would take two
`

// prepareContainerd writes all that containerd reads, and returns its command.
func prepareContainerd(node *rpc.Client, info api.NodeInfo, p Programs, registry netip.AddrPort) (*exec.Cmd, error) {
	if err := errors.Join(writeHelpers(info), mountOnce(stateDir), mountOnce("/var/lib/cni")); err != nil {
		return nil, err
	}
	if err := writeHosts(node, info.Options.RegistryMirrors, registry); err != nil {
		return nil, err
	}
	streamPort, err := relayStreams()
	if err != nil {
		return nil, err
	}
	const path = helperDir + "/config.toml"
	if err := os.WriteFile(path, fmt.Appendf(nil, config, Root(info.Layout), streamPort, p.Shim), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(p.Runtime.Path, "--config", path)
	// With the first, it would take the user's own service for this one. With the second, it would tell systemd.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "XDG_RUNTIME_DIR=") || strings.HasPrefix(variable, "NOTIFY_SOCKET=")
	})
	cmd.Stderr, err = openLog(logFile(info.Layout))
	return cmd, errors.Join(err, forwardProxies(node))
}

// mountOnce puts a tmpfs on a folder, which may be the host's root's. A reboot takes it away.
func mountOnce(dir string) error {
	mark := filepath.Join(dir, ".crib")
	if _, err := os.Stat(mark); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=755"); err != nil {
		return fmt.Errorf("mount a tmpfs on %s: %w", dir, err)
	}
	return os.WriteFile(mark, nil, 0o600)
}

// writeHosts has containerd try the same places as crib does, in the same order, after the registry of crib's store.
func writeHosts(node *rpc.Client, flags []string, registry netip.AddrPort) error {
	const entry, all = "[host.%q]\ncapabilities = ['pull', 'resolve']\noverride_path = true\n", "*"
	entries := map[string]string{all: ""}
	for _, flag := range flags {
		mirror, err := images.ParseMirror(flag)
		if err != nil {
			return err
		}
		if err := forwardLoopback(node, mirror.API()); err != nil {
			return err
		}
		entries[mirror.Host] += fmt.Sprintf(entry, mirror.API())
	}
	for host, text := range entries {
		dir := filepath.Join(helperDir, "hosts", host)
		if host == all {
			dir = filepath.Join(helperDir, "hosts", "_default")
		} else if !strings.Contains(text, entries[all]) { // a table cannot be given twice
			text += entries[all]
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		text = fmt.Sprintf(entry, "http://"+registry.String()+"/v2") + text
		if err := os.WriteFile(filepath.Join(dir, "hosts.toml"), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
