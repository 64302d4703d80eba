package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"crib/images"
	"crib/internal/aside"
	"crib/internal/rpc"
	"crib/internal/version"
	"crib/lab/machine"
	"crib/net/nodenet"
	"crib/sandbox/api"
	"crib/sandbox/launch"
)

// startIfDown starts the sandbox if it is not running, and tells the user that it did.
func (a *app) startIfDown(cmd *cobra.Command, options api.Options) error {
	node, err := a.ensureUp(cmd.Context(), options)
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

// ensureUp starts the sandbox in the background. It returns the node's process, or nil if one was already running.
func (a *app) ensureUp(ctx context.Context, options api.Options) (*exec.Cmd, error) {
	config, err := a.config(options)
	if err != nil {
		return nil, err
	}
	return a.launch(ctx, config, false)
}

func (a *app) config(options api.Options) (api.Config, error) {
	for _, mirror := range options.RegistryMirrors {
		if _, err := images.ParseMirror(mirror); err != nil {
			return api.Config{}, usageError(fmt.Errorf("--registry-mirror: %w", err))
		}
	}
	return api.Config{Layout: a.layout, Options: options, Version: version.String()}, nil
}

// launch starts the sandbox, and returns the node's process. If one is already running, it returns nil,
// or an error if that one lacks an option that config asks for.
func (a *app) launch(ctx context.Context, config api.Config, attached bool) (*exec.Cmd, error) {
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
	options := config.Options
	if len(options.RegistryMirrors) > 0 && !slices.Equal(options.RegistryMirrors, info.Options.RegistryMirrors) ||
		options.AllowHostLoopback && !info.Options.AllowHostLoopback ||
		config.IDs.Mode == api.SingleID && info.IDs.Mode != api.SingleID {
		return nil, fmt.Errorf("sandbox %q is running with other options; to change them, run \"%s\" first",
			a.name, a.commandLine("down"))
	}
	if unmet := machine.Unmet(options, info.Options); len(unmet) > 0 {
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

// addOptionFlags adds the flags of every command that may start the sandbox.
func addOptionFlags(cmd *cobra.Command, options *api.Options) {
	cmd.Flags().StringArrayVar(&options.RegistryMirrors, "registry-mirror", nil,
		"pull from URL in place of HOST, as `HOST=URL`; * is every host (repeatable)")
	cmd.Flags().BoolVar(&options.AllowHostLoopback, "allow-host-loopback", false,
		"let pods reach your 127.0.0.1, as "+nodenet.HostName)
}
