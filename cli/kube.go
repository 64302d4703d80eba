package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"crib/internal/aside"
	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/lab/folder"
	"crib/lab/node"
	"crib/lab/programs"
	"crib/lab/roles"
	"crib/lab/spec"
	"crib/lab/supervise"
	"crib/sandbox/api"
)

func (a *app) kube() *cobra.Command {
	cmd := group("kube", "Run a Kubernetes cluster in the sandbox",
		"  crib kube up\n  eval \"$(crib env)\"\n  kubectl get nodes")
	cmd.AddCommand(a.kubeUp(), a.kubeDown(), a.kubeReset(), a.kubeStatus(), a.kubeDownload())
	a.addOnNode(cmd, a.kubeLogs(), a.kubeRestart(), a.kubeStop(), a.kubeStart())
	return cmd
}

// kubeRole returns a client of the kube role, the process that supervises the Kubernetes components.
func (a *app) kubeRole() *rpc.Client { return rpc.NewClient(roles.Kube.Socket(a.layout)) }

// explainNoCluster replaces the error of an unreachable kube role, or sandbox, with advice.
// Any other error, and nil, is returned as it is.
func (a *app) explainNoCluster(err error) error {
	if errors.Is(err, cause.Unavailable) && a.layout.Node != "" {
		return exitError{exitNotRunning, a.nodeIsDown()}
	}
	if errors.Is(err, cause.Unavailable) {
		err = fmt.Errorf("sandbox %q has no running cluster; start one with \"%s\"", a.name, a.commandLine("kube up"))
		return exitError{exitNotRunning, err}
	}
	return err
}

// watchSetAside returns a function that shows what has been set aside since its last call, or since now.
func (a *app) watchSetAside() (show func()) {
	log := aside.Log(a.layout.Data)
	seen := fileSize(log)
	return func() {
		printSetAside(log, seen)
		seen = fileSize(log)
	}
}

// warnOfHost says what pods cannot have in this sandbox. The kubelet does not know, and reports a limit as applied.
func warnOfHost(cmd *cobra.Command, info api.NodeInfo) {
	if !info.Cgroup.Exists() {
		warn(cmd, "the limits of pods are not enforced: "+info.Cgroup.WhyNone)
	}
	if info.IDs.Mode == api.SingleID {
		warn(cmd, "there is a single id, so a pod with runAsUser, or a user in its image, cannot start: "+
			info.IDs.WhySingle)
	}
	for _, warning := range node.HostWarnings(info) {
		warn(cmd, warning)
	}
}

func warn(cmd *cobra.Command, text string) {
	name, _ := cmd.Root().PersistentFlags().GetString("name") // the root has that flag
	fmt.Fprintln(cmd.ErrOrStderr(), "crib:", printable(nameSandbox(text, name)))
}

func addTimeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", spec.DefaultTimeout, "how long to wait for each component")
}

// currentCaller returns the directory and environment that the components are to inherit.
func currentCaller(timeout time.Duration) (supervise.Caller, error) {
	dir, err := os.Getwd()
	return supervise.Caller{Dir: dir, Env: os.Environ(), Timeout: timeout}, err
}

func (a *app) kubeLogs() *cobra.Command {
	return a.logCommand(&cobra.Command{
		Use:       "logs COMPONENT",
		Short:     "Show a component's log",
		Example:   "  crib kube logs -f kubelet\n  crib kube logs apiserver",
		Args:      cobra.ExactArgs(1),
		ValidArgs: programs.Components,
	}, func(args []string) (string, error) {
		component, err := programs.ComponentNamed(args[0])
		return folder.Of(a.layout).Log(component), usageError(err)
	})
}
