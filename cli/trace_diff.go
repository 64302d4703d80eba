package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"crib/lab/trace"
	"crib/lab/trace/diff"
)

func (a *app) traceDiff() *cobra.Command {
	var output outputFormat
	var page string
	cmd := &cobra.Command{
		Use:   "diff A B",
		Short: "Show where two saved traces of one scenario part",
		Long: "Show where two saved traces of one scenario part, whatever their ids, times and polls.\n" +
			"The exit code is 0 if they agree, 1 if they do not, and 2 if they cannot be compared.",
		Example: "  crib test --version 1.34 --trace old.jsonl bug.yaml\n  crib test --trace new.jsonl bug.yaml\n" +
			"  crib trace diff old.jsonl new.jsonl",
		Args: cobra.ExactArgs(2),
		RunE: a.action(func(cmd *cobra.Command, args []string) (err error) {
			a.stopWatchdog()
			var runs [2]*diff.Run
			for i, path := range args {
				if sameFile(path, page) {
					return usageError(fmt.Errorf("--html %s would overwrite a trace; name another file", page))
				}
				runs[i], err = readRun(cmd, path)
				if err != nil {
					return usageError(err)
				}
			}
			result := diff.Result{A: args[0], B: args[1], Differences: diff.Compare(runs[0], runs[1])}
			switch {
			case page != "":
				err = writeOutput(page, result.WriteHTML)
			case output == "json":
				err = printJSON(cmd.OutOrStdout(), result)
			default:
				err = result.WriteText(cmd.OutOrStdout())
			}
			if err == nil && len(result.Differences) > 0 {
				return exitError{code: exitFailure}
			}
			return usageError(err)
		}),
	}
	output.addFlag(cmd)
	cmd.Flags().StringVar(&page, "html", "", "write a page with the two side by side to `FILE`")
	cmd.MarkFlagsMutuallyExclusive("html", "output")
	return cmd
}

func readRun(cmd *cobra.Command, path string) (*diff.Run, error) {
	saved, err := trace.Open(path)
	if err != nil {
		return nil, err
	}
	defer saved.Close()
	run := diff.NewRun()
	for batch, err := range eventsOf(cmd, path, saved) {
		if err != nil {
			return nil, err
		}
		for _, e := range batch {
			run.Add(e)
		}
	}
	if run.IsEmpty() {
		return nil, fmt.Errorf("%s has nothing to compare: no call in it changes anything", path)
	}
	if run.Missed > 0 {
		warn(cmd, fmt.Sprintf("%s has missed %d events, which may show as a difference", path, run.Missed))
	}
	return run, nil
}
