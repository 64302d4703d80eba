package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/cluster"
	"crib/lab/cluster/addons"
	"crib/lab/folder"
	"crib/lab/nodes"
	"crib/lab/roles"
	"crib/lab/scenario/runner"
	"crib/lab/spec"
	"crib/sandbox/api"
	"crib/sandbox/doctor"
)

func (a *app) nodeAdd() *cobra.Command {
	options := new(spec.Spec)
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a node to the running cluster",
		Long: "Add a node to the running cluster, and return when pods can run there. It comes back with the cluster.\n" +
			"It has the cluster's kubelet and runtime, unless you give it others. A node that is down starts again,\n" +
			"as it last ran if you give no options.",
		Example: "  crib node add big --cpus 64 --memory 256Gi\n  crib node add old --version 1.34 --runtime containerd",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) (err error) {
			if options.BinDir, err = spec.ExistingPath(options.BinDir); err != nil {
				return usageError(err)
			}
			added, err := options.AsNode(args[0])
			if err != nil {
				return usageError(err)
			}
			if a.isRunning(cmd, added.Name) {
				return fmt.Errorf("the cluster has a node %s already", added.Name)
			}
			if stored, err := cluster.StoredNode(a.layout, added.Name); err == nil && len(options.Lines) == 0 {
				added = stored
			}
			return a.addNodes(cmd, added)
		}),
	}
	addOptions(cmd, options, spec.OfNode)
	return cmd
}

func (a *app) isRunning(cmd *cobra.Command, node string) bool {
	role := rpc.NewClient(roles.Kube.Socket(a.layout.Added(node)))
	defer role.Close()
	_, err := cluster.CurrentPlan.Do(cmd.Context(), role, rpc.None{})
	return err == nil
}

func (a *app) addMissingNodes(cmd *cobra.Command, s *spec.Spec) error {
	missing := slices.DeleteFunc(s.AddedNodes(), func(n spec.AddedNode) bool { return a.isRunning(cmd, n.Name) })
	if len(missing) == 0 {
		return nil
	}
	return a.addNodes(cmd, missing...)
}

func (a *app) addNodes(cmd *cobra.Command, all ...spec.AddedNode) error {
	running, err := cluster.CurrentPlan.Do(cmd.Context(), a.kubeRole(), rpc.None{})
	if err != nil {
		return a.explainNoCluster(err)
	}
	if err := checkRoom(runner.Cost{}, len(all)); err != nil {
		return err
	}
	for _, added := range all {
		plan, err := running.PlanNode(a.layout, added, finder(cmd))
		if err != nil {
			return err
		}
		if _, err := cluster.AddNode.Do(cmd.Context(), a.kubeRole(), plan); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Node %s is Ready.\n", added.Name)
	}
	return nil
}

// checkRoom refuses added nodes that the host has no room for, beside what is still to start.
func checkRoom(beside runner.Cost, added int) error {
	if added == 0 {
		return nil
	}
	if err := beside.WithNodes(added).Check(doctor.Observe().Room()); err != nil {
		return fmt.Errorf("there is no room for %s: %w", english.Plural(added, "more node", ""), err)
	}
	return nil
}

func (a *app) nodeRemove() *cobra.Command {
	var yes bool
	var grace graceFlag
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Stop a node of the running cluster, and delete it",
		Long: "Stop an added node, and delete it with its pods and its disk. It asks first if that has volumes.\n" +
			"Each container gets its stop signal, and is killed if it outlasts --grace; \"kubectl drain\" is gentler.",
		Example: "  crib node remove big",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			l, err := nodes.Find(a.layout, args[0])
			switch {
			case err != nil:
				return usageError(err)
			case l.Node == "":
				return usageError(fmt.Errorf("the first node has the control plane; \"%s\" deletes the cluster",
					a.commandLine("kube reset")))
			}
			if err := grace.check(); err != nil {
				return err
			}
			if volumes := len(folder.List(filepath.Join(l.Disk(), addons.VolumeDir), "")); volumes > 0 {
				question := fmt.Sprintf("Delete node %s, and the data of its %s?", l.Node, english.Plural(volumes, "volume", ""))
				if err := confirm(cmd, yes, question); err != nil {
					return errors.New("node " + l.Node + " has volumes: " + err.Error())
				}
			}
			killed, err := cluster.RemoveNode.Do(cmd.Context(), a.kubeRole(), api.NodeStop{Name: l.Node, Grace: grace.Duration})
			if err != nil {
				return a.explainNoCluster(err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Node %s is deleted.\n", l.Node)
			return grace.report(cmd, killed, nil)
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	grace.add(cmd)
	return cmd
}

// planNodes completes the plan of a start.
func (a *app) planNodes(cmd *cobra.Command, plan *cluster.Plan) error {
	if err := plan.PlanNodes(a.layout, finder(cmd)); err != nil {
		return err
	}
	a.warnOfOtherNodes(cmd, &plan.Spec)
	if len(plan.Nodes) == len(a.layout.AllAdded()) {
		return nil // only a running cluster can lose one of those that it has
	}
	return checkRoom(runner.ClusterCost, len(plan.Nodes))
}

func (a *app) warnOfOtherNodes(cmd *cobra.Command, s *spec.Spec) {
	others := slices.DeleteFunc(nodes.Added(a.layout), func(name string) bool {
		return slices.ContainsFunc(s.AddedNodes(), func(n spec.AddedNode) bool { return n.Name == name })
	})
	if len(others) > 0 && s.Gives("nodes") {
		warn(cmd, fmt.Sprintf(`the cluster also has %s; "crib node remove" deletes a node`, strings.Join(others, ", ")))
	}
}
