package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/machine"
	"crib/lab/roles"
	"crib/lab/spec"
)

func (a *app) nodeStatus() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the node as a kubelet sees it",
		Example: "  crib node status\n  crib node status -o json | jq .capacity.cpus",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			client, err := roles.Machine.Connect(cmd.Context(), a.layout)
			if err != nil {
				return err
			}
			status, err := machine.Inspect.Do(cmd.Context(), client, rpc.None{})
			if err != nil {
				return err
			}
			if output == "json" {
				return printJSON(cmd.OutOrStdout(), status)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s of sandbox %q, as a kubelet sees it:\n",
				ifElse(a.layout.Node == "", "The node", "Node "+a.layout.Node), a.name)
			printMachine(cmd.OutOrStdout(), status, clock.Of(a.layout).Now())
			return nil
		}),
	}
	output.addFlag(cmd)
	return cmd
}

func printMachine(out io.Writer, status machine.Status, now time.Time) {
	printRow(out, "boot id", "%s", status.BootID)
	printCapacity(out, status.Capacity, status.Shape)
	printUsage(out, status)
	printPlugins(out, status.Plugins)
	for _, driver := range status.Drivers {
		printRow(out, "driver", "%s, a %s at %s, is %s", printable(driver.Name), printable(driver.Type),
			printable(driver.Socket), ifElse(driver.PID != 0, "running", "not running"))
	}
	if status.ClockOffsetSeconds != 0 {
		printRow(out, "clock", "%s", clock.Describe(time.Duration(status.ClockOffsetSeconds*float64(time.Second))))
	}
	if status.Partitioned {
		printRow(out, "network", "cut off from the other nodes")
	}
	if !status.DisconnectedUntil.IsZero() {
		printRow(out, "network", "cut off from the API server for another %v",
			status.DisconnectedUntil.Sub(now).Round(time.Second))
	}
}

func printCapacity(out io.Writer, have, asked spec.Shape) {
	mark := func(invented bool) string { return ifElse(invented, " (pretended)", "") }
	printRow(out, "cpus", "%d%s", have.CPUs, mark(asked.CPUs != 0))
	printRow(out, "numa", "%d%s", have.NUMA, mark(asked.NUMA != 0))
	if asked.Threads != 0 {
		printRow(out, "threads", "%d in each core, numbered %s (pretended)",
			asked.Threads, cmp.Or(asked.Siblings, spec.Apart))
	}
	if asked.L3Caches != 0 {
		printRow(out, "caches", "%d L3 in each NUMA node (pretended)", asked.L3Caches)
	}
	printRow(out, "memory", "%v%s", have.Memory, mark(asked.Memory != 0))
	printRow(out, "swap", "%v%s", have.Swap, mark(asked.Swap != nil))
	for _, size := range slices.Sorted(maps.Keys(have.HugePages)) {
		printRow(out, "pages", "%d of %v%s", have.HugePages[size], size, mark(asked.HugePages != nil))
	}
	printRow(out, "disk", "%v%s", have.Disk, mark(asked.Disk != 0))
	if asked.ImageDisk != 0 {
		printRow(out, "images", "on a disk of their own, of %v (pretended)", asked.ImageDisk)
	}
	if asked.InventsTopology() {
		printRow(out, "cpusets", "recorded and reported through the CRI, but not applied")
	}
}
