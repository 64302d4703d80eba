package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"crib/sandbox/layout"
)

// completeSandboxes offers the names of the user's sandboxes.
func completeSandboxes(_ *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	layouts, err := layout.All()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	for _, l := range layouts {
		if strings.HasPrefix(l.Name, typed) {
			names = append(names, l.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
