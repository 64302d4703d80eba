package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"crib/lab/event"
	"crib/lab/plugins"
)

func (a *app) nodeDevice() *cobra.Command {
	return &cobra.Command{
		Use:   "device NAME (INDEX healthy|unhealthy | stop|start|restart|kill)",
		Short: "Make a device fail or recover, or stop and start its plugin",
		Long: "Change the health of a device from --device or --dra-device. Its plugin reports that at once.\n" +
			"Or stop the plugin: it stays down, even through a reboot, until you start it, and for a second at least.\n" +
			"If NAME is a driver of your own, restart sends it SIGTERM, and kill sends it SIGKILL.",
		Example: "  crib node device example.com/gpu 0 unhealthy\n  crib node device gpu.example.com restart",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 3 || len(args) == 2 && slices.Contains([]string{"stop", "start", "restart", "kill"}, args[1]) {
				return nil
			}
			return errors.New(`want a NAME, and then "INDEX healthy", "INDEX unhealthy", "stop", "start", "restart" or "kill"`)
		},
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 2:
				return a.happenWith(cmd, requestFor(event.Name(args[1]+"-plugin")), args[0])
			case args[2] != "healthy" && args[2] != "unhealthy":
				return usageError(fmt.Errorf("a device can be healthy or unhealthy, not %q", args[2]))
			}
			return a.happenWith(cmd, requestFor(event.Name("device-"+args[2])), args[0], args[1])
		}),
	}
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
