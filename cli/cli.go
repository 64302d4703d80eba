// Package cli is the crib command line: it parses flags, calls a sandbox over its sockets, and prints the result.
// Read cli.go first. Each subcommand is in the file of its name: up.go starts a sandbox, and run_pod.go makes
// the CRI calls that run a container.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"crib/cri/client"
	"crib/internal/rpc"
	"crib/lab/nodes"
	"crib/lab/roles"
	"crib/sandbox/layout"
)

// Exit codes. "crib run" and "crib shell" otherwise pass on their command's.
const (
	exitFailure    = 1
	exitUsage      = 2
	exitNotRunning = 3
	exitNotFound   = 127
)

// exitError ends the program with a code, which may be 0. Main prints err unless it is nil.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

// usageError marks err as a mistake in the command line. It returns nil for nil.
func usageError(err error) error {
	if err == nil {
		return nil
	}
	return exitError{exitUsage, err}
}

// app holds what every subcommand shares.
type app struct {
	name     string
	nodeName string // from --node; layout and node are then those of that node
	layout   layout.Layout
	node     *rpc.Client
	parsed   bool // the command line was valid
	// stopWatchdog is for a command that must go on even if the node does not answer.
	stopWatchdog func()
}

// Main runs one command line and returns its exit code.
func Main(args []string) int {
	a := new(app)
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	exit := a.exitFor(command, err)
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "crib:", printable(nameSandbox(exit.err.Error(), a.name)))
	}
	return exit.code
}

// exitFor chooses the exit code and the message for a command's error.
func (a *app) exitFor(command *cobra.Command, err error) exitError {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit
	}
	switch {
	case !a.parsed:
		return exitError{exitUsage, fmt.Errorf("%w\nSee \"%s --help\"", err, command.CommandPath())}
	case errors.Is(err, rpc.ErrDown) && a.layout.Node != "":
		return exitError{exitNotRunning, a.nodeIsDown()}
	case errors.Is(err, rpc.ErrDown):
		err = fmt.Errorf("sandbox %q is not running; start it with \"%s\"", a.name, a.commandLine("up"))
		return exitError{exitNotRunning, err}
	default:
		return exitError{exitFailure, client.Plain(err)}
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "crib",
		Short:         "A rootless sandbox for the Kubernetes Container Runtime Interface",
		Example:       "  crib up\n  eval \"$(crib env)\"\n  crictl version",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.name, "name", "", "the sandbox to use (default $CRIB_NAME, else \"default\")")
	root.AddCommand(
		a.up(), a.down(), a.reset(), a.list(), a.doctor(), a.run(), a.image(), a.kubelet(), a.kube(), a.nodeCommands(),
		a.trace(), a.fault(), a.test(), a.explore(), a.learn(), a.demo(), a.version(),
	)
	a.addOnNode(root, a.restart(), a.env(), a.status(), a.logs(), a.shell())
	_ = root.RegisterFlagCompletionFunc("name", completeSandboxes) // fails only for an unknown flag
	return root
}

// addOnNode adds subcommands that take --node.
func (a *app) addOnNode(parent *cobra.Command, commands ...*cobra.Command) {
	for _, cmd := range commands {
		cmd.Flags().StringVar(&a.nodeName, "node", "", "the `name` of the node, if it is not the first")
		parent.AddCommand(cmd)
	}
}

func (a *app) nodeIsDown() error {
	return fmt.Errorf("node %s is not running; \"%s\" starts a cluster with its nodes, and \"%s\" one node of it",
		a.layout.Node, a.commandLine("kube up"), a.commandLine("node add "+a.layout.Node))
}

// group is a command that only has subcommands.
func group(name, short, example string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Example: example, Args: cobra.NoArgs,
		// Without a RunE, cobra accepts an unknown subcommand.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}

// markParsed records that the command line was valid, and fills in the sandbox's name if --name was not given.
func (a *app) markParsed() {
	a.parsed = true
	a.name = cmp.Or(a.name, defaultName())
}

// defaultName returns the name of the sandbox to use when there is no --name.
func defaultName() string { return cmp.Or(os.Getenv("CRIB_NAME"), layout.DefaultName) }

// action wraps a subcommand's RunE, so that a.layout and a.node are set before it runs,
// and so that it does not wait for ever on a process that has hung.
func (a *app) action(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		a.markParsed()
		a.layout, err = layout.Find(a.name)
		if err != nil {
			return err
		}
		if a.layout, err = nodes.Find(a.layout, a.nodeName); err != nil {
			return usageError(err)
		}
		a.node = rpc.NewClient(a.layout.NodeSocket())
		ctx, cancel := context.WithCancel(cmd.Context())
		defer cancel()
		a.stopWatchdog = cancel
		go a.watchdog(ctx, "the node", a.layout.NodeSocket())
		switch strings.Fields(cmd.CommandPath())[1] {
		case "run", "image":
			go a.watchdog(ctx, "the CRI server", a.layout.ImageSocket())
		case "kube":
			go a.watchdog(ctx, "the cluster's supervisor", roles.Kube.Socket(a.layout))
		}
		return run(cmd, args)
	}
}

// commandLine returns what the user must type to run a subcommand on this sandbox.
func (a *app) commandLine(subcommand string) string {
	if a.name == defaultName() {
		return "crib " + subcommand
	}
	return "crib " + subcommand + " --name " + a.name
}

// exactArgsBeforeDash accepts exactly n arguments, and then any number after "--".
func exactArgsBeforeDash(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args = args[:dash]
		}
		return cobra.ExactArgs(n)(cmd, args)
	}
}
