package cli

import (
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/sandbox/layout"
)

// listedSandbox is one element of "crib list -o json". Fields may be added, but never changed.
type listedSandbox struct {
	Name    string `json:"name"`
	State   string `json:"state"` // up, down or silent
	DataDir string `json:"dataDir"`
}

func (a *app) list() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List your sandboxes",
		Long: "List your sandboxes. Each is up, down, or silent if its node runs but does not answer.\n" +
			"Every --name is a whole sandbox, with its own images, pods and cluster, until \"crib reset\" deletes it.",
		Example: "  crib list\n  crib list -o json | jq -r '.[] | select(.state == \"up\").name'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.markParsed()
			layouts, err := layout.All()
			if err != nil {
				return err
			}
			sandboxes := make([]listedSandbox, len(layouts))
			for i, l := range layouts {
				sandboxes[i] = listedSandbox{l.Name, stateOf(cmd.Context(), l), l.Data}
			}
			if output == "json" {
				return printJSON(cmd.OutOrStdout(), sandboxes)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tSTATE\tDATA")
			for _, s := range sandboxes {
				fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, s.State, printable(s.DataDir))
			}
			return table.Flush()
		},
	}
	output.addFlag(cmd)
	return cmd
}

func stateOf(ctx context.Context, l layout.Layout) string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	switch err := rpc.NewClient(l.NodeSocket()).Ping(ctx); {
	case err == nil:
		return "up"
	case errors.Is(err, rpc.ErrDown):
		return "down"
	default:
		return "silent"
	}
}
