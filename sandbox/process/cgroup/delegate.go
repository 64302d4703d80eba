package cgroup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"crib/sandbox/api"
)

const systemdTimeout = 20 * time.Second

// Delegate puts the calling process alone in a cgroup that it may write to, and asks systemd for one if need be.
// The node starts from there, and gets that cgroup as the root of its cgroup namespace.
// If there is none to be had, the result says why.
func Delegate(ctx context.Context, sandbox string) api.Cgroup {
	var fs unix.Statfs_t
	if unix.Statfs(Root, &fs) != nil || fs.Type != unix.CGROUP2_SUPER_MAGIC {
		return api.Cgroup{WhyNone: "this host is not on cgroup v2; boot it with systemd.unified_cgroup_hierarchy=1"}
	}
	if d, err := ownCgroup(); err == nil {
		return d
	}
	if err := enterScope(ctx, sandbox); err != nil {
		return api.Cgroup{WhyNone: fmt.Sprintf(
			"systemd gave no cgroup (%v); log in to a systemd session, or start crib alone in a writable cgroup", err)}
	}
	d, err := ownCgroup()
	if err != nil {
		return api.Cgroup{WhyNone: fmt.Sprintf(
			"the cgroup from systemd is of no use (%v); set Delegate=cpu memory pids for user@.service", err)}
	}
	return d
}

// ownCgroup returns the caller's cgroup, or an error if the sandbox cannot use it.
func ownCgroup() (api.Cgroup, error) {
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return api.Cgroup{}, err
	}
	_, path, _ := strings.Cut(string(membership), "0::")
	g := Group(filepath.Join(Root, strings.TrimSpace(path)))
	if !writable(string(g)) || !writable(g.file("cgroup.subtree_control")) {
		return api.Cgroup{}, fmt.Errorf("%s is not writable", g)
	}
	if g.read("cgroup.procs") != strconv.Itoa(os.Getpid()) {
		return api.Cgroup{}, fmt.Errorf("%s has other processes", g)
	}
	controllers := strings.Fields(g.read("cgroup.controllers"))
	if len(controllers) == 0 {
		return api.Cgroup{}, fmt.Errorf("%s has no controllers", g)
	}
	return api.Cgroup{Dir: string(g), Controllers: controllers}, nil
}

func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

// enterScope does what "systemd-run --user --scope -p Delegate=yes" would.
func enterScope(ctx context.Context, sandbox string) error {
	ctx, cancel := context.WithTimeout(ctx, systemdTimeout)
	defer cancel()
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) { return dialSystemd(ctx) })
	if err != nil {
		return err
	}
	defer conn.Close()
	name := fmt.Sprintf("crib-%s-%d.scope", sandbox, os.Getpid())
	properties := []systemd.Property{
		systemd.PropDescription("crib sandbox " + sandbox),
		systemd.PropPids(uint32(os.Getpid())),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
	done := make(chan string, 1)
	if _, err := conn.StartTransientUnitContext(ctx, name, "fail", properties, done); err != nil {
		return err
	}
	select {
	case result := <-done:
		if result != "done" {
			return fmt.Errorf("starting a scope ended in %q", result)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// dialSystemd connects to systemd's private socket, which exists even without a D-Bus session bus.
func dialSystemd(ctx context.Context) (*dbus.Conn, error) {
	uid := strconv.Itoa(os.Getuid())
	socket := "/run/user/" + uid + "/systemd/private"
	if uid == "0" {
		socket = "/run/systemd/private"
	}
	conn, err := dbus.Dial("unix:path="+socket, dbus.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(uid)}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// MoveToLeaf moves the caller and the node to OwnLeaf, since a cgroup that
// has processes of its own cannot enable controllers for its children.
func MoveToLeaf(d api.Cgroup, node int) error {
	if !d.Exists() {
		return nil
	}
	return Group(d.Dir).MoveToLeaf(os.Getpid(), node)
}

// MoveToLeaf does that for the cgroup of any node.
func (g Group) MoveToLeaf(pids ...int) error {
	leaf := Group(g.file(OwnLeaf))
	if err := os.MkdirAll(string(leaf), 0o755); err != nil {
		return err
	}
	for _, pid := range pids {
		if err := leaf.write("cgroup.procs", strconv.Itoa(pid)); err != nil {
			return err
		}
	}
	return g.enableControllers()
}

// nodesGroup has a cgroup for each added node, below the first one's Root.
const nodesGroup = "crib-nodes"

// OfNode returns the cgroup of an added node, as the first sees it.
func OfNode(name string) Group { return Group(filepath.Join(Root, nodesGroup, name)) }

// CreateForNode makes that cgroup anew, and opens it. It changes d from the first node's to the added one's.
func CreateForNode(d *api.Cgroup, name string) (*os.File, error) {
	if err := OfNode(name).Remove(); err != nil { // one that has controllers enabled could take no process
		return nil, err
	}
	g, err := Create(filepath.Join(nodesGroup, name))
	if err != nil {
		return nil, err
	}
	d.Dir = filepath.Join(d.Dir, nodesGroup, name)
	return os.Open(string(g))
}

// Mount shows the sandbox's own cgroup at Root. The node calls it.
func Mount(d api.Cgroup) error {
	if !d.Exists() {
		return nil
	}
	// The host's cgroup2 is at Root, and the kernel refuses to mount a file system
	// directly on top of itself. So a tmpfs goes in between.
	if err := unix.Mount("tmpfs", Root, "tmpfs", 0, "mode=755"); err != nil {
		return fmt.Errorf("cover %s: %w", Root, err)
	}
	if err := unix.Mount("cgroup2", Root, "cgroup2", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mount %s: %w", Root, err)
	}
	return nil
}
