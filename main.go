// Crib is a rootless sandbox for the Kubernetes Container Runtime Interface.
// One binary plays every role, and argv[0] says which. See docs/architecture.md.
package main

import (
	"log/slog"
	"os"

	"crib/cli"
	"crib/cri/server"
	"crib/lab/kube"
	"crib/lab/tap"
	_ "crib/sandbox/initproc"        // runs crib-exec and crib-holder from an init function, before main
	_ "crib/sandbox/initproc/rootfs" // runs crib-init in the same way
	"crib/sandbox/launch"
	"crib/sandbox/node"
)

func main() {
	switch os.Args[0] {
	case launch.NodeName:
		run(func() error { return node.Main(tap.Node()) })
	case launch.ServerName:
		run(func() error { return server.Main(tap.Server) })
	case kube.RoleName:
		run(kube.Main)
	case kube.NftName:
		os.Exit(kube.Nft(os.Args[1:]))
	case launch.DryRunName:
		run(node.DryRun)
	case launch.EraserName:
		run(launch.Eraser)
	default:
		os.Exit(cli.Main(os.Args[1:]))
	}
}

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
