// Crib is a rootless sandbox for the Kubernetes Container Runtime Interface.
// One binary plays every role, and argv[0] says which. See docs/architecture.md.
package main

import (
	"log/slog"
	"os"

	"crib/cli"
	"crib/cri/server"
	"crib/internal/guard"
	"crib/internal/thread"
	"crib/lab/cluster"
	"crib/lab/fastforward"
	"crib/lab/machine"
	labnode "crib/lab/node"
	"crib/lab/runtimes"
	"crib/lab/scenario/runner"
	"crib/lab/tap"
	_ "crib/sandbox/initproc"        // runs crib-exec and crib-holder from an init function, before main
	_ "crib/sandbox/initproc/rootfs" // runs crib-init in the same way
	"crib/sandbox/launch"
	"crib/sandbox/node"
)

func main() {
	switch os.Args[0] {
	case launch.NodeName, launch.AddedName:
		reserveThreads(40)
		run(func() error { return node.Main(tap.Node()) })
	case launch.ServerName:
		reserveThreads(12)
		run(func() error { return server.Main(tap.Server) })
	case cluster.RoleName:
		reserveThreads(16)
		run(cluster.Main)
	case machine.RoleName:
		reserveThreads(8)
		run(machine.Main)
	case fastforward.RoleName:
		reserveThreads(4)
		run(fastforward.Main)
	case runner.RoleName:
		run(runner.Main)
	case labnode.NftName:
		os.Exit(labnode.Nft())
	case runtimes.OCIName, runtimes.HookName, runtimes.CNIName, runtimes.LoopbackName:
		os.Exit(runtimes.Helper(os.Args))
	case launch.DryRunName:
		run(node.DryRun)
	case launch.EraserName:
		run(launch.Eraser)
	default:
		os.Exit(cli.Main(os.Args[1:]))
	}
}

// reserveThreads lets a role outlast a container that fills the process limit. It does not delay the role's start.
func reserveThreads(extra int) { guard.Go(func() { thread.Reserve(extra) }) }

// run runs a role whose stderr is the sandbox's log.
func run(role func() error) {
	name := os.Args[0]
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // for ps and top
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)).With("role", name))
	if err := role(); err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}
