package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/folder"
	"crib/lab/programs"
)

type variable struct{ name, value string }

// variables returns the environment that points crictl and kubectl at the sandbox.
func (a *app) variables() []variable {
	endpoint := a.layout.Endpoint()
	list := []variable{{"CONTAINER_RUNTIME_ENDPOINT", endpoint}, {"IMAGE_SERVICE_ENDPOINT", endpoint}}
	if path := folder.Of(a.layout.First()).Kubeconfig(); fileSize(path) > 0 {
		list = append(list, variable{"KUBECONFIG", folder.KubeconfigVariable(a.layout.First())})
	}
	// The clients from "crib kube download" come last, so that the user's own win.
	search := filepath.SplitList(os.Getenv("PATH"))
	if dir, ok := programs.ClientDir(); ok && !slices.Contains(search, dir) {
		list = append(list, variable{"PATH", strings.Join(append(search, dir), ":")})
	}
	// crictl warns on every call if it finds no configuration file, and an empty one will do.
	if os.Getenv("CRI_CONFIG_FILE") == "" && !hasCrictlConfig() {
		list = append(list, variable{"CRI_CONFIG_FILE", os.DevNull})
	}
	return list
}

// hasCrictlConfig looks where crictl does: in /etc, and beside its binary.
func hasCrictlConfig() bool {
	crictl, err := exec.LookPath("crictl")
	beside := filepath.Join(filepath.Dir(crictl), "crictl.yaml")
	return fileSize("/etc/crictl.yaml") > 0 || err == nil && fileSize(beside) > 0
}

func (a *app) env() *cobra.Command {
	return &cobra.Command{
		Use:   "env",
		Short: "Print the variables that point crictl and kubectl at the sandbox",
		Long: "Print the variables that point crictl at the sandbox, and kubectl at its cluster if it has one.\n" +
			"The same lines work in sh, bash, zsh and fish.",
		Example: "  eval \"$(crib env)\"   # sh\n  crib env | source    # fish",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			for _, v := range a.variables() {
				fmt.Fprintf(cmd.OutOrStdout(), "export %s=%s;\n", v.name, shellQuote(v.value))
			}
			if _, err := rpc.ListenerPID(cmd.Context(), a.layout.NodeSocket()); err != nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "crib: sandbox %q is not running yet; start it with \"%s\"\n",
					a.name, a.commandLine("up"))
			}
			return nil
		}),
	}
}

// shellQuote quotes text for both sh and fish. They differ on a backslash inside single quotes,
// so each one goes outside them.
func shellQuote(text string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`).Replace(text) + "'"
}
