package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) nodeCommands() *cobra.Command {
	cmd := group("node", "Look at a node, make things happen to it, or add another", "  crib node status")
	cmd.AddCommand(a.nodeAdd(), a.nodeRemove(), a.nodeFastForward())
	a.addOnNode(cmd, a.nodeStatus(), a.nodeDevice(), a.nodeReboot(), a.nodePressure(), a.nodeClock(),
		a.nodeDisconnect(), a.nodePartition(), a.nodeReconnect(), a.nodeDo())
	return cmd
}
