package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"crib/images"
	"crib/internal/rpc"
	"crib/internal/version"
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
		Long: "Rehearse a start, and say for each finding what it costs you and how to fix it.\n" +
			"It leaves nothing behind. The exit code is 1 only if crib cannot start.",
		Example: "  crib doctor\n  crib doctor -o json | jq '.findings[] | select(.level != \"ok\")'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.accept() // not a.action, since a layout that cannot be found is a finding
			findings := a.examine(cmd.Context())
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
				return exit{code: exitFailure}
			}
			return nil
		},
	}
	output.addFlag(cmd)
	return cmd
}

func (a *app) examine(ctx context.Context) []doctor.Finding {
	const answerTime = 400 * time.Millisecond // for systemd, and for the node
	var trial doctor.Trial
	if trial.Layout, trial.LayoutErr = layout.Find(a.name); trial.LayoutErr == nil {
		trial.LayoutErr = trial.Layout.Check()
	}
	if trial.LayoutErr != nil {
		trial.Layout = layout.Layout{}
	}
	asking, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	trial.Cgroup = cgroup.Delegate(asking, "doctor") // a scope ends with its last process
	trial.IDs, trial.Err = launch.Rehearse(ctx, api.Config{Layout: trial.Layout})
	findings := doctor.Observe().Examine(trial)
	if trial.LayoutErr != nil {
		return findings
	}
	if uids, gids, err := launch.IDMaps(); err == nil { // else the rehearsal has said why
		findings = append(findings, doctor.Images(images.UnpackedForOthers(trial.Layout.Images(), uids, gids)))
	}
	asking, cancel = context.WithTimeout(ctx, answerTime)
	defer cancel()
	if info, err := api.Info.Do(asking, rpc.NewClient(trial.Layout.NodeSocket()), rpc.None{}); err == nil {
		findings = append(findings, doctor.Release(info.Version, version.String(), a.spell("down")+" && "+a.spell("up")))
	}
	return findings
}
