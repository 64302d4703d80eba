// Package roles names the lab's processes in a sandbox, and their sockets. With it, a package
// can call one of them without importing the package that implements it.
package roles

import (
	"context"
	"os"
	"path/filepath"

	"crib/internal/rpc"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// Role is a process's argv[0].
type Role string

const (
	// Tap is the part of the lab that lives in the node's own process: the trace and the fault rules.
	Tap Role = "crib-node"
	// Machine is the computer under the kubelet. It runs from its first use until "crib down".
	Machine Role = "crib-machine"
	// Kube supervises the Kubernetes programs, while a cluster is up.
	Kube Role = "crib-kube"
	// Clock makes time jump, for all of the nodes. It runs from its first use until "crib down".
	Clock Role = "crib-clock"
)

// Socket returns the path at which the role serves its calls.
func (r Role) Socket(l layout.Layout) string {
	switch r {
	case Machine:
		return filepath.Join(l.Run, "mach.sock")
	case Clock:
		return filepath.Join(l.First().Run, "time.sock")
	case Kube:
		return filepath.Join(l.Run, "kube.sock")
	}
	return l.NodeSocket()
}

// Connect returns a client of the role. The Machine and the Clock are started if need be.
func (r Role) Connect(ctx context.Context, l layout.Layout) (*rpc.Client, error) {
	if r == Clock {
		l = l.First()
	}
	if r == Machine || r == Clock {
		node := rpc.NewClient(l.NodeSocket())
		defer node.Close()
		if _, err := api.StartRole.Do(ctx, node, string(r)); err != nil {
			return nil, err
		}
	}
	return rpc.NewClient(r.Socket(l)), nil
}

// SharesPIDs reports whether a process is in the PID namespace of a node, unlike most containers.
// Both are folders in /proc, and onFirst is that of any process of the first node's own.
func SharesPIDs(process, onFirst string) bool {
	first, _ := os.Readlink(onFirst + "/ns/pid")
	if theirs, _ := os.Readlink(process + "/ns/pid"); theirs == first {
		return true
	}
	pid1, _ := os.ReadFile(process + "/root/proc/1/cmdline")
	return string(pid1) == launch.AddedName+"\x00"
}
