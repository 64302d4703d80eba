package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/client"
	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/lab/kube"
	"crib/lab/kube/programs"
	"crib/sandbox/api"
)

func (a *app) kube() *cobra.Command {
	cmd := group("kube", "Run a one-node Kubernetes cluster in the sandbox",
		"  crib kube up\n  eval \"$(crib env)\"\n  kubectl get nodes")
	cmd.AddCommand(a.kubeUp(), a.kubeDown(), a.kubeStatus(), a.kubeLogs(), a.kubeRestart(), a.kubeDownload())
	return cmd
}

// cluster returns a client of the kube role, the process that supervises the Kubernetes components.
func (a *app) cluster() *rpc.Client { return rpc.NewClient(kube.Socket(a.layout)) }

// explainNoCluster replaces the error of an unreachable kube role, or sandbox, with advice.
// Any other error, and nil, is returned as it is.
func (a *app) explainNoCluster(err error) error {
	if errors.Is(err, cause.Unavailable) {
		err = fmt.Errorf("sandbox %q has no running cluster; start one with \"%s\"", a.name, a.commandLine("kube up"))
		return exitError{exitNotRunning, err}
	}
	return err
}

func addTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", 2*time.Minute, "how long to wait for each component")
}

// currentCaller returns the directory and environment that the components are to inherit.
func currentCaller(timeout time.Duration) (kube.Caller, error) {
	dir, err := os.Getwd()
	return kube.Caller{Dir: dir, Env: os.Environ(), Patience: timeout}, err
}

func (a *app) kubeDown() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the cluster and its pods",
		Long: "Stop the cluster and its pods. Its state stays for the next \"crib kube up\", " +
			"and the sandbox keeps running.",
		Example: "  crib kube down",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			ctx, state := cmd.Context(), "not running"
			// Other errors are ignored: StopRole kills whatever did not stop gracefully.
			_, err := kube.Stop.Do(ctx, a.cluster(), rpc.None{})
			if !errors.Is(err, rpc.ErrDown) {
				if _, err := api.StopRole.Do(ctx, a.node, kube.RoleName); err != nil {
					return err
				}
				if err := a.stopKubeletPods(ctx); err != nil {
					return err
				}
				state = "down"
			}
			err = os.Remove(kube.FolderOf(a.layout).Kubeconfig())
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The cluster is %s.\n", state)
			return nil
		}),
	}
}

// stopKubeletPods stops the pods that a kubelet made, which it knows by their label.
func (a *app) stopKubeletPods(ctx context.Context) error {
	conn, err := client.Dial(a.layout.CRISocket())
	if err != nil {
		return err
	}
	defer conn.Close()
	pods, err := conn.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return err
	}
	for _, pod := range pods.GetItems() {
		if _, ok := pod.GetLabels()["io.kubernetes.pod.uid"]; !ok {
			continue
		}
		if _, err := conn.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.GetId()}); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) kubeStatus() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the cluster's components",
		Long: "Show the cluster's components, and the end of the log of any that has died. " +
			"The exit code is 3 if there is no cluster.",
		Example: "  crib kube status",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			status, err := kube.Inspect.Do(cmd.Context(), a.cluster(), rpc.None{})
			if output == "json" {
				printErr := printJSON(out, status) // even without a cluster, so that a script always gets JSON
				return errors.Join(printErr, a.explainNoCluster(err))
			}
			if err != nil {
				return a.explainNoCluster(err)
			}
			fmt.Fprintf(out, "The cluster is at %s. Node %s is %s.\n",
				status.Server, status.Node, ifElse(status.NodeReady, "Ready", "not Ready"))
			for _, c := range status.Components {
				fmt.Fprintf(out, "  %-24s %-8s %-9s %s\n",
					c.Name, ifElse(c.Running, "running", "dead"), c.Version, printable(c.Path))
				if c.Deaths > 0 {
					fmt.Fprintf(out, "    deaths: %d; the last was %s, after:\n%s\n",
						c.Deaths, c.LastExit, printable(c.LogTail))
				}
			}
			for _, problem := range status.Problems {
				fmt.Fprintln(out, "Warning:", printable(problem))
			}
			return nil
		}),
	}
	output.addFlag(cmd)
	return cmd
}

func ifElse(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func (a *app) kubeLogs() *cobra.Command {
	return a.logCommand(&cobra.Command{
		Use:       "logs COMPONENT",
		Short:     "Show a component's log",
		Example:   "  crib kube logs -f kubelet\n  crib kube logs apiserver",
		Args:      cobra.ExactArgs(1),
		ValidArgs: kube.Components,
	}, func(args []string) (string, error) {
		component, err := kube.ComponentNamed(args[0])
		return kube.FolderOf(a.layout).Log(component), usageError(err)
	})
}

func (a *app) kubeRestart() *cobra.Command {
	var flags kubeletFlags
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "restart COMPONENT [-- KUBELET FLAGS]",
		Short: "Restart one component, such as a kubelet that you have just built",
		Long: "Restart one component, and wait until it is healthy. Pods keep running.\n" +
			"The kubelet keeps the options that it had, except those that you name. An empty value clears one.",
		Example:   "  crib kube restart kubelet --binary _output/bin/kubelet -- --v=4\n  crib kube restart kubelet --wrap ''",
		Args:      exactArgsBeforeDash(1),
		ValidArgs: kube.Components,
		RunE: a.action(func(cmd *cobra.Command, args []string) (err error) {
			var r kube.Restarting
			r.Component, err = kube.ComponentNamed(args[0])
			if err != nil {
				return usageError(err)
			}
			if r.Component != programs.Kubelet && (flags != kubeletFlags{} || len(args) > 1) {
				return usageError(fmt.Errorf(
					"only the kubelet takes options here; give %s its flags at \"crib kube up\"", r.Component))
			}
			r.Kubelet, err = kube.CurrentKubelet.Do(cmd.Context(), a.cluster(), rpc.None{})
			if err != nil {
				return a.explainNoCluster(err)
			}
			if err := flags.apply(cmd, args[1:], &r.Kubelet); err != nil {
				return err
			}
			r.Caller, err = currentCaller(timeout)
			if err != nil {
				return err
			}
			warnings, err := kube.Restart.Do(cmd.Context(), a.cluster(), r)
			if err != nil {
				return a.explainNoCluster(err)
			}
			for _, warning := range warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "crib:", printable(warning))
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is back.\n", r.Component)
			return nil
		}),
	}
	flags.add(cmd)
	addTimeoutFlag(cmd, &timeout)
	return cmd
}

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
