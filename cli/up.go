package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"crib/images"
	"crib/internal/rpc"
	"crib/lab/runtimes"
	"crib/lab/spec"
	"crib/sandbox/api"
)

func (a *app) up() *cobra.Command {
	sandbox := newSandboxFlags()
	var foreground bool
	cmd := &cobra.Command{
		Use:     "up",
		Short:   "Start the sandbox",
		Long:    "Start the sandbox, and return once its CRI socket answers. It is safe to repeat.",
		Example: "  crib up\n  crib up --name test --registry-mirror '*=http://127.0.0.1:5000'",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			// This comes first, since --data-dir moves the log.
			if _, _, err := a.configToStart(cmd.Context(), sandbox); err != nil {
				return err
			}
			logEnd := fileSize(a.layout.Log())
			node, err := a.start(cmd, sandbox, foreground)
			if err != nil {
				return err
			}
			if node == nil && foreground {
				return fmt.Errorf("sandbox %q is already running; follow it with \"%s\"", a.name, a.commandLine("logs -f"))
			}
			if err := a.printUp(cmd, node == nil); err != nil {
				return err
			}
			if !foreground {
				return nil
			}
			a.stopWatchdog() // the node would end with this process
			return a.followNode(cmd.Context(), node, logEnd, cmd.ErrOrStderr())
		}),
	}
	sandbox.addWith(cmd, spec.Sandbox)
	cmd.Flags().BoolVar(&foreground, "foreground", false, "stay attached and show the log; Ctrl-C stops the sandbox")
	return cmd
}

func (a *app) printUp(cmd *cobra.Command, already bool) error {
	info, err := api.Info.Do(cmd.Context(), a.node, rpc.None{})
	if err != nil {
		return err
	}
	state := "up"
	if already {
		state = "already up"
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "Sandbox %q is %s.\n", a.name, state)
	printNodeInfo(out, info)
	fmt.Fprintf(out, "Next:\n  eval \"$(%s)\" && crictl info\n", a.commandLine("env"))
	if !runtimes.Of(info.Options).Exists() {
		fmt.Fprintf(out, "  %s -it --rm %s\n", a.commandLine("run"), images.HostImage)
	}
	return nil
}

// followNode copies the log to out until the node exits, and forwards the first stop signal to it.
func (a *app) followNode(ctx context.Context, node *exec.Cmd, logOffset int64, out io.Writer) error {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() { _ = node.Process.Signal(<-stop) }()
	running, cancel := context.WithCancel(ctx)
	go func() {
		_ = node.Wait()
		cancel()
	}()
	if err := copyLog(running, out, a.layout.Log(), logOffset); err != nil {
		return err
	}
	if !node.ProcessState.Success() {
		return fmt.Errorf("the node ended: %v", node.ProcessState)
	}
	return nil
}
