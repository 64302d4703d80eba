package cli

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"crib/images"
	"crib/internal/rpc"
	"crib/internal/version"
	"crib/lab/scenario/runner"
	"crib/sandbox/api"
	"crib/sandbox/doctor"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
	"crib/sandbox/process/cgroup"
)

// diagnosis is the output of "crib doctor -o json". Fields may be added, but never changed.
type diagnosis struct {
	CanStart bool             `json:"canStart"`
	Findings []doctor.Finding `json:"findings"`
}

func (a *app) doctor() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say how to fix what crib lacks",
		Long: "Start a throwaway sandbox, run a container in it, " +
			"and say for each finding what it costs you and how to fix it.\n" +
			"It leaves nothing behind. The exit code is 1 only if crib cannot start, or run a container.",
		Example: "  crib doctor\n  crib doctor -o json | jq '.findings[] | select(.level != \"ok\")'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.markParsed() // a.action would fail on a bad layout, which the doctor must report instead
			findings := a.diagnose(cmd.Context())
			for _, f := range findings {
				for i, command := range f.Commands {
					f.Commands[i] = nameSandbox(command, a.name)
				}
			}
			canStart := !slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Fatal })
			if output == "json" {
				if err := printJSON(cmd.OutOrStdout(), diagnosis{canStart, findings}); err != nil {
					return err
				}
			} else {
				for _, f := range findings {
					fmt.Fprintf(cmd.OutOrStdout(), "%-8s %-12s %s\n", f.Level, f.Check, printable(f.Summary+f.Advice()))
				}
			}
			if !canStart {
				return exitError{code: exitFailure}
			}
			return nil
		},
	}
	output.addFlag(cmd)
	return cmd
}

// diagnose tries the steps of a start that depend on the host, and then a container.
// It also checks the images and any running node.
func (a *app) diagnose(ctx context.Context) []doctor.Finding {
	var trial doctor.Trial
	trial.Layout, trial.LayoutErr = layout.Find(a.name)
	if trial.LayoutErr == nil {
		trial.LayoutErr = trial.Layout.Check()
	}
	if trial.LayoutErr != nil {
		trial.Layout = layout.Layout{}
	}
	systemdCtx, cancel := context.WithTimeout(ctx, 400*time.Millisecond)
	defer cancel()
	// This needs no clean-up: systemd removes a scope when its last process exits.
	trial.Cgroup = cgroup.Delegate(systemdCtx, "doctor")
	trial.IDs, trial.Err = launch.DryRun(ctx, api.Config{Layout: trial.Layout})
	findings := doctor.Observe().Examine(trial)
	search := max(runner.ClusterCost.InotifyFor(trialsAtOnce(true)), runner.KubeletCost.InotifyFor(trialsAtOnce(false)))
	findings = append(findings, doctor.Inotify(doctor.Observe().Room(), runner.ClusterCost.Inotify, search))
	if trial.LayoutErr != nil {
		return findings
	}
	if trial.Err == nil {
		findings = append(findings, trySandbox(ctx, trial.Layout)...)
	}
	_, err := exec.LookPath("crictl")
	findings = append(findings, doctor.Crictl(err == nil))
	if uids, gids, err := launch.IDMaps(); err == nil { // a failure is among the findings already
		findings = append(findings, doctor.Images(images.CountWithOtherIDMap(trial.Layout.Images(), uids, gids)))
	}
	nodeCtx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	info, err := api.Info.Do(nodeCtx, rpc.NewClient(trial.Layout.NodeSocket()), rpc.None{})
	restart := a.commandLine("down") + " && " + a.commandLine("up")
	if err == nil {
		findings = append(findings, doctor.Release(info.Version, version.String(), restart))
	} else if !errors.Is(err, rpc.ErrDown) {
		findings = append(findings, doctor.Silent(restart))
	}
	return findings
}
