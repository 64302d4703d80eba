// Package cli is the crib command. Each subcommand has a file of its name.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"crib/cri/client"
	"crib/internal/rpc"
	"crib/sandbox/layout"
)

// Exit codes. "crib run" and "crib shell" otherwise pass on their command's.
const (
	exitFailure    = 1
	exitUsage      = 2
	exitNotRunning = 3
	exitNotFound   = 127
)

// exit ends the program with a code, and with a message if there is one.
type exit struct {
	code int
	err  error
}

func (e exit) Error() string { return fmt.Sprint(e.err) }

func usageError(err error) error {
	if err == nil {
		return nil
	}
	return exit{exitUsage, err}
}

// app holds what every subcommand shares.
type app struct {
	name   string
	layout layout.Layout
	node   *rpc.Client
	parsed bool // the command line was valid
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
	e, ok := errors.AsType[exit](err)
	switch {
	case ok:
	case !a.parsed:
		e = exit{exitUsage, fmt.Errorf("%w\nSee \"%s --help\"", err, command.CommandPath())}
	case errors.Is(err, rpc.ErrDown):
		e = exit{exitNotRunning, fmt.Errorf("sandbox %q is not running; start it with \"%s\"", a.name, a.spell("up"))}
	default:
		e = exit{exitFailure, client.Plain(err)}
	}
	if e.err != nil {
		fmt.Fprintln(os.Stderr, "crib:", printable(e.err.Error()))
	}
	return e.code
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
	root.AddCommand(a.up(), a.down(), a.restart(), a.reset(), a.env(), a.status(), a.doctor(), a.logs(), a.shell(), a.run(), a.image(), a.kubelet(), a.kube(), a.trace(), a.fault(), a.demo(), a.version())
	_ = root.RegisterFlagCompletionFunc("name", completeSandboxes) // fails only for an unknown flag
	return root
}

// group is a command that only has subcommands.
func group(name, short, example string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Example: example, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }, // or cobra would accept any subcommand
	}
}

// accept notes that the command line was valid, and settles the sandbox's name.
func (a *app) accept() {
	a.parsed = true
	a.name = cmp.Or(a.name, impliedName())
}

// impliedName is the sandbox of a command without --name.
func impliedName() string { return cmp.Or(os.Getenv("CRIB_NAME"), layout.DefaultName) }

// action finds the sandbox, then runs a subcommand.
func (a *app) action(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		a.accept()
		if a.layout, err = layout.Find(a.name); err != nil {
			return err
		}
		a.node = rpc.NewClient(a.layout.NodeSocket())
		return run(cmd, args)
	}
}

// spell returns a subcommand as the user would have to type it for this sandbox.
func (a *app) spell(subcommand string) string {
	if a.name == impliedName() {
		return "crib " + subcommand
	}
	return "crib " + subcommand + " --name " + a.name
}

// printable keeps text from a registry or an image from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
