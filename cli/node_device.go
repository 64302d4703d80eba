package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/machine"
	"crib/lab/plugins"
)

func (a *app) nodeDevice() *cobra.Command {
	return &cobra.Command{
		Use:   "device NAME (INDEX healthy|unhealthy | stop|start|restart)",
		Short: "Make a device fail or recover, or stop and start its plugin",
		Long: "Change the health of a device from --device or --dra-device. Its plugin reports that at once.\n" +
			"Or stop the plugin: it stays down, even through a reboot, until you start it, and for a second at least.",
		Example: "  crib node device example.com/gpu 0 unhealthy\n  crib node device gpu.example.com restart",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 3 || len(args) == 2 && slices.Contains([]string{"stop", "start", "restart"}, args[1]) {
				return nil
			}
			return errors.New(`want a NAME, and then "INDEX healthy", "INDEX unhealthy", "stop", "start" or "restart"`)
		},
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			switch name := args[0]; {
			case len(args) == 3:
				return a.setDeviceHealth(cmd, name, args[1], args[2])
			case args[1] == "stop":
				return a.stopPlugin(cmd, name)
			case args[1] == "start":
				return a.startPlugin(cmd, name, machine.StartPlugin)
			default:
				return a.startPlugin(cmd, name, machine.RestartPlugin)
			}
		}),
	}
}

func (a *app) stopPlugin(cmd *cobra.Command, name string) error {
	client, err := machine.Connect(cmd.Context(), a.layout)
	if err != nil {
		return err
	}
	if _, err := machine.StopPlugin.Do(cmd.Context(), client, name); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "The plugin of %s is stopped.\n", name)
	return nil
}

func (a *app) startPlugin(cmd *cobra.Command, name string, call rpc.Call[string, plugins.State]) error {
	client, err := machine.Connect(cmd.Context(), a.layout)
	if err != nil {
		return err
	}
	state, err := call.Do(cmd.Context(), client, name)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "The plugin of %s %s.\n", name,
		ifElse(state == plugins.Waiting, "will start with the next kubelet", "is running"))
	return nil
}

func (a *app) setDeviceHealth(cmd *cobra.Command, name, indexText, health string) error {
	index, err := strconv.Atoi(indexText)
	if err != nil {
		return usageError(fmt.Errorf("%q is not the index of a device, such as 0", indexText))
	}
	if health != "healthy" && health != "unhealthy" {
		return usageError(fmt.Errorf("a device can be healthy or unhealthy, not %q", health))
	}
	client, err := machine.Connect(cmd.Context(), a.layout)
	if err != nil {
		return err
	}
	request := machine.DeviceHealth{Name: name, Index: index, Healthy: health == "healthy"}
	if _, err := machine.SetDeviceHealth.Do(cmd.Context(), client, request); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Device %d of %s is %s.\n", index, name, health)
	return nil
}

func printPlugins(out io.Writer, list []plugins.Status) {
	for _, plugin := range list {
		var unhealthy []string
		for _, device := range plugin.Devices {
			if !device.Healthy {
				unhealthy = append(unhealthy, strconv.Itoa(device.Index))
			}
		}
		text := fmt.Sprintf("%d of %s; the %s plugin is %s", len(plugin.Devices), plugin.Name,
			ifElse(plugin.Kind == plugins.KindDRA, "DRA", "device"),
			ifElse(plugin.State == plugins.Waiting, "waiting for a kubelet", string(plugin.State)))
		if len(unhealthy) > 0 {
			text += "; unhealthy: " + strings.Join(unhealthy, ", ")
		}
		if plugin.Problem != "" {
			text += "; " + printable(plugin.Problem)
		}
		printRow(out, "devices", "%s", text)
	}
}
