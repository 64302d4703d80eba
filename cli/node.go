package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) nodeCommands() *cobra.Command {
	cmd := group("node", "Look at the node, and make things happen to it", "  crib node status")
	cmd.AddCommand(a.nodeStatus(), a.nodeDevice(), a.nodeReboot(), a.nodePressure())
	cmd.AddCommand(a.nodeClock(), a.nodeFastForward(), a.nodeDisconnect(), a.nodeReconnect(), a.nodeDo())
	return cmd
}
