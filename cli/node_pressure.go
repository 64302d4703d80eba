package cli

import (
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"crib/lab/event"
	"crib/lab/machine"
)

func (a *app) nodePressure() *cobra.Command {
	return &cobra.Command{
		Use:   "pressure memory|disk|images|pid|none",
		Short: "Make the kubelet find the node out of memory, disk or pids",
		Long: "Make the kubelet find none of a resource left, at no cost to your computer. It then evicts one pod after\n" +
			"another, except static and critical ones, until \"crib node pressure none\". Kinds of pressure add up.\n" +
			"Under disk pressure it first deletes the pulled images that no container uses. Those that you loaded stay.\n" +
			"With --image-disk, \"images\" fills that disk and \"disk\" the node's own. Otherwise the two are the same.",
		Example:   "  crib node pressure memory\n  kubectl get pods --watch\n  crib node pressure none",
		ValidArgs: []string{"memory", "disk", "images", "pid", "none"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			return a.happen(cmd, requestFor(event.Name("pressure-"+args[0])))
		}),
	}
}

func printUsage(out io.Writer, status machine.Status) {
	if status.Usage == nil {
		printRow(out, "in use", "the whole computer's, because %s", status.WhyNoUsage)
		return
	}
	u := status.Usage
	disks := humanize.IBytes(u.Disk.Used) + " of disk"
	if u.ImageDisk.Capacity != 0 {
		disks += ", " + humanize.IBytes(u.ImageDisk.Used) + " of the image disk"
	}
	printRow(out, "in use", "%s of memory, %s, %d of %d pids",
		humanize.IBytes(u.Memory.Used), disks, u.PIDs.Used, u.PIDs.Capacity)
	var names []string
	for _, r := range status.Pressure {
		names = append(names, string(r))
	}
	printRow(out, "pressure", "%s", ifElse(names == nil, "none", strings.Join(names, ", ")))
}
