package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"crib/internal/aside"
	"crib/internal/rpc"
	"crib/internal/version"
	"crib/lab/machine"
	"crib/lab/node"
	"crib/lab/runtimes"
	"crib/lab/spec"
	"crib/sandbox/api"
	"crib/sandbox/launch"
)

// startIfDown starts the sandbox if it is not running, and tells the user that it did.
func (a *app) startIfDown(cmd *cobra.Command, flags *sandboxFlags) error {
	node, err := a.start(cmd, flags, false)
	if err != nil {
		return err
	}
	if node == nil {
		return nil
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "crib: started sandbox %q; \"%s\" stops it\n", a.name, a.commandLine("down"))
	if cmd.Name() == "run" && cmd.Flags().Changed("name") { // to "docker run", --name is the container's
		fmt.Fprintln(cmd.ErrOrStderr(),
			`crib: --name names a whole sandbox, with its own images, not the container; "crib list" shows them all`)
	}
	return nil
}

// startForKubelet is startIfDown, unless the kubelet's saved state rules out the node that it would get.
func (a *app) startForKubelet(cmd *cobra.Command, flags *sandboxFlags) error {
	config, running, err := a.configToStart(cmd.Context(), flags)
	if err != nil {
		return err
	}
	if running != nil {
		config.Options = running.Options
	}
	if err := node.CheckShape(a.layout, config.Options); err != nil {
		return err
	}
	return a.startIfDown(cmd, flags)
}

// start starts the sandbox, and returns the node's process, or nil if one was already running.
func (a *app) start(cmd *cobra.Command, flags *sandboxFlags, attached bool) (*exec.Cmd, error) {
	config, _, err := a.configToStart(cmd.Context(), flags)
	if err != nil {
		return nil, err
	}
	node, err := a.launch(cmd.Context(), config, &flags.Spec, attached)
	if err != nil {
		return nil, err
	}
	start := a.thisStart(flags, spec.Sandbox, a.layout.LastStart())
	if node == nil {
		return nil, start.checkFileUnchanged(cmd, fmt.Sprintf("sandbox %q", a.name), a.commandLine("down"))
	}
	start.warnOfLostOptions(cmd)
	start.save(cmd)
	return node, nil
}

// configToStart returns what the flags and the config file ask for, and the running node if there is one.
// The file then does not count, since flags may have overridden it when that node started.
func (a *app) configToStart(ctx context.Context, flags *sandboxFlags) (api.Config, *api.NodeInfo, error) {
	var config api.Config
	var running *api.NodeInfo
	if err := flags.load(a.name); err != nil {
		return config, nil, err
	}
	info, err := api.Info.Do(ctx, a.node, rpc.None{})
	if err == nil {
		running = &info
	} else if err := flags.inherit(spec.Sandbox); err != nil {
		return config, nil, err
	}
	config, err = a.config(flags.Spec)
	if err != nil {
		return config, nil, err
	}
	if flags.SingleID {
		config.IDs = launch.SingleID
	}
	if flags.DataDir == "" {
		return config, running, nil
	}
	a.layout, err = launch.Move(ctx, config, flags.DataDir)
	config.Layout = a.layout
	return config, running, err
}

func (a *app) config(s spec.Spec) (api.Config, error) {
	options, err := s.SandboxOptions()
	if err == nil {
		err = machine.CheckHost(s.Node)
	}
	config := api.Config{Layout: a.layout, Options: options, Version: version.String()}
	if err != nil {
		return config, usageError(err)
	}
	err = runtimes.Choose(s.Runtime, &config.Options)
	return config, err
}

// launch starts the sandbox, and returns the node's process. If one is already running, it returns nil,
// or an error if that one lacks an option that was asked for.
func (a *app) launch(ctx context.Context, config api.Config, asked *spec.Spec, attached bool) (*exec.Cmd, error) {
	asideLog := aside.Log(config.Layout.Data)
	seen := fileSize(asideLog)
	node, err := launch.Start(ctx, config, attached)
	printSetAside(asideLog, seen)
	if !errors.Is(err, launch.ErrRunning) {
		return node, err
	}
	info, err := api.Info.Do(ctx, a.node, rpc.None{})
	if err != nil {
		return nil, err
	}
	running, err := spec.OfSandbox(info)
	if err != nil {
		return nil, err
	}
	var unmet []string
	for _, d := range asked.Unmet(running, spec.Sandbox) {
		unmet = append(unmet, d.Key)
	}
	if len(unmet) > 0 {
		return nil, fmt.Errorf("sandbox %q is running with other options; to change its %s, run \"%s\" first",
			a.name, strings.Join(unmet, " and "), a.commandLine("down"))
	}
	return nil, nil
}

// printSetAside shows what a start has set aside: the lines of the log past its first seen bytes.
func printSetAside(log string, seen int64) {
	text, _ := os.ReadFile(log) // there is none until something is set aside
	for line := range strings.Lines(string(text[min(seen, int64(len(text))):])) {
		fmt.Fprintln(os.Stderr, "crib:", printable(strings.TrimSpace(line)))
	}
}
