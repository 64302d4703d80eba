// Package layout says where a sandbox keeps its sockets and its data. Read layout.go first.
package layout

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"golang.org/x/sys/unix"
)

// DefaultName is the sandbox that commands use when none is named.
const DefaultName = "default"

// maxSocketPath is sizeof(sockaddr_un.sun_path), less the final NUL.
const maxSocketPath = 107

// Layout holds the two folders of one sandbox. Both have the same path inside
// the sandbox and outside.
type Layout struct {
	Name string
	Run  string // sockets
	Data string // images, records and the log
	Link string // the symbolic link at Data's usual place, if Data has been moved
	Node string `json:",omitempty"` // the name of a node that was added to the sandbox; see nodes.go
}

// Find returns the layout of the named sandbox. It creates nothing.
func Find(name string) (Layout, error) {
	if !regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,39}$`).MatchString(name) {
		return Layout{}, fmt.Errorf("sandbox name %q is not valid; "+
			"use up to 40 letters, digits, '_', '.' and '-', starting with a letter or digit", name)
	}
	// The XDG specification says to ignore a relative path.
	runtimeDir, dataHome := os.Getenv("XDG_RUNTIME_DIR"), os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(runtimeDir) {
		runtimeDir = fmt.Sprintf("/tmp/crib-%d", os.Getuid())
	}
	if !filepath.IsAbs(dataHome) {
		home, err := os.UserHomeDir()
		if err != nil {
			return Layout{}, fmt.Errorf("find the data folder: %w; set HOME or XDG_DATA_HOME", err)
		}
		dataHome = filepath.Join(home, ".local", "share")
	}
	l := Layout{Name: name, Run: filepath.Join(runtimeDir, "crib", name), Data: filepath.Join(dataHome, "crib", name)}
	l = l.followLink()
	if err := l.CheckSockets(); err != nil {
		return Layout{}, err
	}
	return l, l.checkOwner()
}

// Check finds what would keep Create from making the sockets' folder, or from finding moved data.
func (l Layout) Check() error {
	if l.Dangling() {
		return fmt.Errorf("the data folder %s is gone; mount its disk, or start afresh with \"crib reset\"", l.Data)
	}
	if err := unix.Access(Nearest(l.Run), unix.W_OK|unix.X_OK); err != nil {
		return fmt.Errorf("runtime folder %s cannot be written: %w; "+
			"set XDG_RUNTIME_DIR to a folder of your own, or unset it", l.Run, err)
	}
	return nil
}

// Create makes both folders, private to the user.
func (l Layout) Create() error {
	if err := l.Check(); err != nil {
		return err
	}
	for _, dir := range []string{l.Run, l.Data} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := os.Chmod(dir, 0o700); err != nil {
			return err
		}
	}
	return l.checkOwner()
}

// checkOwner refuses a runtime folder that someone else made first, as anyone can in /tmp.
func (l Layout) checkOwner() error {
	for _, dir := range []string{l.RuntimeDir(), filepath.Dir(l.Run)} {
		var stat syscall.Stat_t
		if syscall.Lstat(dir, &stat) == nil && int(stat.Uid) != os.Getuid() && stat.Uid != 0 {
			return fmt.Errorf("runtime folder %s belongs to uid %d; set XDG_RUNTIME_DIR to a folder of your own", dir, stat.Uid)
		}
	}
	return nil
}

// RuntimeDir is the value of XDG_RUNTIME_DIR that leads to this layout.
func (l Layout) RuntimeDir() string { return filepath.Dir(filepath.Dir(l.First().Run)) }

func (l Layout) CRISocket() string  { return filepath.Join(l.Run, "cri.sock") }
func (l Layout) Endpoint() string   { return "unix://" + l.CRISocket() }
func (l Layout) NodeSocket() string { return filepath.Join(l.Run, "node.sock") }

// ImageSocket takes pulls and loads. Its name is no longer than the node's, whose length Find checks.
func (l Layout) ImageSocket() string { return filepath.Join(l.Run, "img.sock") }

// OwnerLock is held by a client whose pod is to end with it. See cri.WhenAbandoned.
// A client and a running server of different releases must agree on its name, or the server would end the pod at once.
func (l Layout) OwnerLock(podUID string) string {
	return filepath.Join(l.Run, filepath.Base(podUID)+".lifeline")
}

func (l Layout) Lock() string       { return filepath.Join(l.Data, "lock") }
func (l Layout) Log() string        { return filepath.Join(l.Data, "crib.log") }
func (l Layout) LastStart() string  { return filepath.Join(l.Data, "last-start.json") }
func (l Layout) Clock() string      { return filepath.Join(l.Data, "clock.json") }
func (l Layout) Images() string     { return filepath.Join(l.Data, "images") }
func (l Layout) Pods() string       { return filepath.Join(l.Data, "pods") }
func (l Layout) Containers() string { return filepath.Join(l.Data, "containers") }
func (l Layout) Disk() string       { return filepath.Join(l.Data, "disk") }
func (l Layout) Kube() string       { return filepath.Join(l.Data, "kube") }

func (l Layout) Pod(id string) string       { return filepath.Join(l.Pods(), id) }
func (l Layout) Container(id string) string { return filepath.Join(l.Containers(), id) }

// ContainerStatus is the one record that the node writes.
func (l Layout) ContainerStatus(id string) string {
	return filepath.Join(l.Container(id), "status.json")
}

// Probe names the short-lived folder in which a start tries an overlay.
const Probe = ".crib-probe"

// Scratch is a tmpfs folder that exists only inside the sandbox. Mounts go
// here, so none can outlive the node.
const Scratch = "/run/crib-node"

// NodeNetwork is the path of the node network's namespace. /proc/1 shows the node's main
// thread, which is the only one that stays in that namespace.
const NodeNetwork = "/proc/1/ns/net"

// WritableLayer holds what a container has changed in its root.
func (l Layout) WritableLayer(id string) string { return filepath.Join(l.Container(id), "upper") }

// PIDNamespace leads to a container's PID namespace while it runs.
func PIDNamespace(containerID string) string {
	return filepath.Join(Scratch, "containers", containerID, "pid")
}
