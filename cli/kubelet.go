package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/kube"
	"crib/lab/kube/programs"
	"crib/sandbox/api"
)

func (a *app) kubelet() *cobra.Command {
	var options api.Options
	var source programFlags
	var flags kubeletFlags
	var printConfig bool
	var kubeconfig, public string
	cmd := &cobra.Command{
		Use:   "kubelet [flags] [-- KUBELET FLAGS]",
		Short: "Run a real kubelet on static pods, in the foreground",
		Long: "Run an unmodified kubelet in the sandbox, in the foreground, on static pods and with no API server.\n" +
			"It starts the sandbox if need be. Pods outlive the kubelet, and the next one adopts them.",
		Example: "  crib kubelet --manifests ./pods\n" +
			"  crib kubelet --binary _output/bin/kubelet --wrap 'strace -f -o trace' -- --v=4",
		Args: exactArgsBeforeDash(0),
		RunE: a.action(func(cmd *cobra.Command, args []string) (err error) {
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel() // releases the lock and the port that Prepare takes
			var k kube.Kubelet
			if err := flags.apply(cmd, args, &k.KubeletOptions); err != nil {
				return err
			}
			if k.Program.Path == "" {
				found, err := source.find(cmd, programs.Kubelet)
				if err != nil {
					return err
				}
				k.Program = found[programs.Kubelet]
			}
			if kubeconfig != "" {
				kubeconfig, err = existingPath("--kubeconfig", kubeconfig)
				if err != nil {
					return err
				}
				if err := k.Join(kubeconfig, public); err != nil {
					return err
				}
			}
			if err := a.startIfDown(cmd, options); err != nil {
				return err
			}
			k.Node, err = api.Info.Do(cmd.Context(), a.node, rpc.None{})
			if err != nil {
				return err
			}
			if printConfig {
				config, err := k.Config()
				if err != nil {
					return err
				}
				_, err = cmd.OutOrStdout().Write(config)
				return err
			}
			command, err := k.Prepare(ctx, a.node)
			if err != nil {
				return err
			}
			if k.Manifests == "" {
				fmt.Fprintf(cmd.ErrOrStderr(), "crib: static pods go in %s\n", kube.FolderOf(a.layout).Manifests())
			}
			return a.runOnNode(ctx, command)
		}),
	}
	flags.add(cmd)
	source.add(cmd)
	addOptionFlags(cmd, &options)
	cmd.Flags().BoolVar(&printConfig, "print-config", false, "print the kubelet's configuration, and do not run it")
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "join the cluster in this `FILE` as a node")
	cmd.Flags().StringVar(&public, "publish", "",
		"with --kubeconfig: your `IP[:PORT]` at which that cluster reaches the kubelet")
	cmd.MarkFlagsRequiredTogether("kubeconfig", "publish")
	return cmd
}

// exactArgsBeforeDash accepts exactly n arguments, and then any number after "--".
func exactArgsBeforeDash(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args = args[:dash]
		}
		return cobra.ExactArgs(n)(cmd, args)
	}
}

// kubeletFlags are the flags of every command that starts a kubelet.
type kubeletFlags struct {
	binary, manifests, configPatch, wrap string
}

func (f *kubeletFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.binary, "binary", "", "run the kubelet at this `PATH`")
	cmd.Flags().StringVar(&f.manifests, "manifests", "", "take static pods from this `DIR`")
	cmd.Flags().StringVar(&f.configPatch, "config-patch", "",
		"merge this YAML `FILE` over the kubelet's generated configuration")
	cmd.Flags().StringVar(&f.wrap, "wrap", "", "run the kubelet under this shell `COMMAND`, such as strace or dlv")
}

// apply changes only the options that the command line names. An empty value clears one.
func (f *kubeletFlags) apply(cmd *cobra.Command, afterDash []string, options *kube.KubeletOptions) (err error) {
	given := cmd.Flags().Changed
	if given("manifests") {
		options.Manifests, err = existingPath("--manifests", f.manifests)
		if err != nil {
			return err
		}
	}
	if given("config-patch") {
		options.ConfigPatch, err = existingPath("--config-patch", f.configPatch)
		if err != nil {
			return err
		}
	}
	if given("wrap") {
		options.Wrap = f.wrap
	}
	if cmd.ArgsLenAtDash() >= 0 {
		options.Flags = afterDash
	}
	if given("binary") {
		options.Program, err = programs.Inspect(cmd.Context(), f.binary)
	}
	return err
}

// existingPath checks that a flag's path exists, and makes it absolute, since the kubelet may start in
// another directory. An empty path stays empty.
func existingPath(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	if _, err := os.Stat(path); err != nil {
		return "", usageError(fmt.Errorf("%s: %w", flag, err))
	}
	return filepath.Abs(path)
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
