package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"crib/sandbox/layout"
)

// completeSandboxes offers the sandboxes that have data, whether or not they run.
func completeSandboxes(_ *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	defaultLayout, err := layout.Find(layout.DefaultName)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	entries, _ := os.ReadDir(filepath.Dir(defaultLayout.Data)) // missing until the first "crib up"
	for _, entry := range entries {
		if entry.Type().IsRegular() || !strings.HasPrefix(entry.Name(), typed) {
			continue
		}
		if _, err := layout.Find(entry.Name()); err == nil {
			names = append(names, entry.Name())
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
