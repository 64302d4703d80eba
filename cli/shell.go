package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/sandbox/api"
)

func (a *app) shell() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shell [-- COMMAND...]",
		Short: "Run a shell or a command on the sandbox's node",
		Long: "Run your shell, or a command, in the sandbox's namespaces and the node network, where pods can be\n" +
			"reached by their addresses. It keeps your environment, directory and stdio, " +
			"and adds what \"crib env\" prints.",
		Example: "  crib shell\n  crib shell -- curl http://10.88.0.2/",
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
			}
			return a.runOnNode(cmd.Context(), args, a.runInShell)
		}),
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// remoteRun has a process of the sandbox run a command on these files, and returns its exit code.
type remoteRun func(context.Context, api.Command, []*os.File, <-chan os.Signal) (int, error)

func (a *app) runInShell(
	ctx context.Context, command api.Command, stdio []*os.File, signals <-chan os.Signal,
) (int, error) {
	return api.Shell.Do(ctx, a.node, command, stdio, signals)
}

// runOnNode runs a program in the node's namespaces. Its exit code comes back as an exitError.
func (a *app) runOnNode(ctx context.Context, args []string, run remoteRun) error {
	path, err := exec.LookPath(args[0])
	if err != nil {
		return exitError{exitNotFound, err}
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	command := api.NewCommand(path, dir, args, a.environment())
	command.Terminal = isTerminal(os.Stdin) && isTerminal(os.Stdout)
	stdio := [3]*os.File{os.Stdin, os.Stdout, os.Stderr}
	if command.Terminal {
		finish, err := relayTerminal(&stdio)
		if err != nil {
			return err
		}
		defer finish()
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals,
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	// Signals are forwarded to the command, which decides whether to exit, so they must not cancel the call.
	code, err := run(context.WithoutCancel(ctx), command, stdio[:], signals)
	if errors.Is(err, rpc.ErrNoReply) {
		return errors.New("the sandbox stopped before the command ended")
	}
	if err != nil {
		return err
	}
	return exitError{code: code}
}

// environment returns the user's variables, plus those that let crictl and crib find this sandbox from inside it.
func (a *app) environment() []string {
	env := os.Environ()
	added := append(a.variables(), variable{"CRIB_NAME", a.name}, variable{"XDG_RUNTIME_DIR", a.layout.RuntimeDir()})
	for _, v := range added {
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, v.name+"=") })
		env = append(env, v.name+"="+v.value)
	}
	return env
}
