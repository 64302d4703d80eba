package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"crib/lab/kube"
	"crib/lab/kube/programs"
)

func (a *app) kubeDownload() *cobra.Command {
	var source programFlags
	cmd := &cobra.Command{
		Use:     "download",
		Short:   "Get the Kubernetes programs that are missing, kubectl too, and print where each is",
		Example: "  crib kube download --version 1.36",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			names := append([]string{programs.Kubectl}, kube.Components...)
			found, err := source.find(cmd, names...)
			if err != nil {
				return err
			}
			for _, name := range names {
				fmt.Fprintln(cmd.OutOrStdout(), found[name].Path)
			}
			return nil
		}),
	}
	source.add(cmd)
	return cmd
}

// programFlags say where the Kubernetes programs come from.
type programFlags struct{ binDir, version string }

func (f *programFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.binDir, "bin-dir", "", "look for the Kubernetes programs in this `DIR` before PATH")
	cmd.Flags().StringVar(&f.version, "version", "",
		"use this Kubernetes `RELEASE`, such as 1.36 or 1.36.2, and download it if need be")
}

// find locates the named programs, and downloads those that are missing. It warns of an unsupported version.
func (f *programFlags) find(cmd *cobra.Command, names ...string) (map[string]programs.Program, error) {
	var bars progressBars
	request := programs.Request{Names: names, BinDir: f.binDir, Version: f.version, Progress: bars.show}
	found, err := programs.Find(cmd.Context(), request)
	bars.finish()
	for _, name := range names {
		if v := found[name].Version; name != programs.Etcd && v != (programs.Version{}) && !v.Supported() {
			fmt.Fprintf(cmd.ErrOrStderr(),
				"crib: %s is %s, but crib knows Kubernetes 1.34 to 1.37; --version gets one of those\n", found[name].Path, v)
			break
		}
	}
	return found, err
}
