package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"text/tabwriter"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/calls"
	"crib/lab/fault"
)

func (a *app) fault() *cobra.Command {
	cmd := group("fault", "Make a kubelet's calls and streams fail on purpose",
		"  crib fault add ListContainers --error Internal --times 1\n  crib fault list\n  crib fault clear")
	cmd.AddCommand(a.faultAdd(), a.faultApply(), a.faultList(), a.faultWait(), a.faultRelease(), a.faultClear())
	return cmd
}

func (a *app) faultAdd() *cobra.Command {
	var rule fault.Rule
	cmd := &cobra.Command{
		Use:   "add METHOD",
		Short: "Add a fault to a method of the CRI, of a plugin or of the API server",
		Long: "Add a fault to a method of the CRI or of a plugin, or to the kubelet's requests to the API server.\n" +
			"It is in force when the command returns, and until \"crib fault clear\" or \"crib down\".",
		Example: `  crib fault add ListContainers --error Internal --times 1
  crib fault add RunPodSandbox --delay 3m --pod 'web-*'
  crib fault add StartContainer --error DeadlineExceeded --after
  crib fault add PullImage --error Unavailable --rate 0.3 --seed 7
  crib fault add CreateContainer --hold --caller kubelet --as gate
  crib fault add StartContainer --container main --do power-cut --times 1
  crib fault add CreateContainer --after --do kill-kubelet --skip 2 --times 1
  crib fault add ContainerStatus --edit '.status.exitCode = 137'
  crib fault add GetContainerEvents --drop --container main --times 1
  crib fault add NodePrepareResources --error Unavailable --times 1
  crib fault add CreateContainer --pod web --do force-delete --times 1
  crib fault add 'patch pods/status' --error Unavailable --times 3
  crib fault add Exec --refuse websocket
  crib fault add PortForward --throttle 64KiB --cut-after 1MB
  crib fault add Status --not-ready network`,
		Args: cobra.ExactArgs(1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			var names []string
			if len(args) == 0 {
				names = calls.Names()
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
	}
	given := map[string]int{}
	cmd.RunE = a.action(func(cmd *cobra.Command, args []string) error {
		// Repeats cannot be refused while parsing, since shell completion parses the flags twice.
		for name, count := range given {
			if count > 1 {
				return usageError(fmt.Errorf("--%s is given more than once; add a rule for each", name))
			}
		}
		rule.Method = args[0]
		if err := rule.Check(); err != nil {
			return usageError(err)
		}
		added, err := fault.Add.Do(cmd.Context(), a.node, rule)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Added fault %d: %v\n", added.ID, added.Rule)
		return nil
	})
	for _, option := range fault.Options {
		define := cmd.Flags().Func
		if option.Type == fault.Boolean {
			define = cmd.Flags().BoolFunc
		}
		define(option.Flag(), option.Usage, func(value string) error {
			given[option.Flag()]++
			return option.Set(&rule, value)
		})
		choices := cobra.FixedCompletions(option.Choices, cobra.ShellCompDirectiveNoFileComp)
		_ = cmd.RegisterFlagCompletionFunc(option.Flag(), choices) // fails only for an unknown flag
	}
	return cmd
}

func (a *app) faultApply() *cobra.Command {
	return &cobra.Command{
		Use:   "apply FILE",
		Short: "Replace all faults with those in a YAML file",
		Long: `Replace all faults with those in a YAML file, or with "-" in standard input. ` +
			`A file with a mistake changes nothing.
A rule's keys are "method" and the flags of "crib fault add":

  version: 1
  faults:
    - {method: RunPodSandbox, pod: web-*, delay: 3m, after: true, times: 1}
    - {method: PullImage, error: Unavailable, times: 2}`,
		Example: "  crib fault apply faults.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) (err error) {
			file := os.Stdin
			if args[0] != "-" {
				file, err = os.Open(args[0])
				if err != nil {
					return err
				}
				defer file.Close()
			}
			rules, err := fault.Read(file)
			if err != nil {
				return fmt.Errorf("%s: %w", file.Name(), err)
			}
			replaced, err := fault.Apply.Do(cmd.Context(), a.node, rules)
			if err != nil {
				return err
			}
			summary := "Applied " + english.Plural(len(rules), "fault", "")
			if replaced > 0 {
				summary += fmt.Sprint(", in place of ", replaced)
			}
			fmt.Fprintln(cmd.OutOrStdout(), summary+".")
			return nil
		}),
	}
}

func (a *app) faultList() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List the faults, with their hits and waiting calls",
		Example:           "  crib fault list\n  crib fault list -o json | jq '.[].hits'",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			states, err := fault.List.Do(cmd.Context(), a.node, rpc.None{})
			if err != nil {
				return err
			}
			if output == "json" {
				return printJSON(cmd.OutOrStdout(), states)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "ID\tHITS\tWAITING\tRULE")
			for _, s := range states {
				fmt.Fprintf(table, "%d\t%s\t%d\t%v\n", s.ID, faultHits(s), s.Waiting, printable(s.String()))
				if s.Problem != "" {
					fmt.Fprintf(table, "\t\t\tfailed: %s\n", printable(s.Problem))
				}
			}
			return table.Flush()
		}),
	}
	output.addFlag(cmd)
	return cmd
}

func (a *app) faultRelease() *cobra.Command {
	return &cobra.Command{
		Use:   "release [ID|NAME...]",
		Short: "Let the held calls go on",
		Long: "Let the calls go on that these faults, or any, hold now. " +
			"The faults stay, and hold the next call. It fails if no call is held.",
		Example:           "  crib fault release\n  crib fault release gate",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			released, err := a.callWithFaults(cmd.Context(), fault.Release, args)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Released %s.\n", english.Plural(released, "call", ""))
			return nil
		}),
	}
}

func (a *app) faultClear() *cobra.Command {
	return &cobra.Command{
		Use:               "clear [ID|NAME...]",
		Short:             "Remove some faults, or all",
		Long:              "Remove these faults, or all. The calls that they hold or delay go on unharmed.",
		Example:           "  crib fault clear\n  crib fault clear 2",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			rules, err := a.callWithFaults(cmd.Context(), fault.Clear, args)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Cleared %s.\n", english.Plural(rules, "fault", ""))
			return nil
		}),
	}
}

// callWithFaults passes the faults that args name to a call of the node.
func (a *app) callWithFaults(ctx context.Context, call rpc.Call[[]fault.Ref, int], args []string) (int, error) {
	refs, err := a.parseFaultRefs(args)
	if err != nil {
		return 0, err
	}
	return call.Do(ctx, a.node, refs)
}

func (a *app) parseFaultRefs(args []string) (refs []fault.Ref, _ error) {
	for _, arg := range args {
		if id, err := strconv.Atoi(arg); err == nil {
			arg = strconv.Itoa(id)
		} else if fault.CheckName(arg) != nil {
			return nil, usageError(fmt.Errorf(`%q is not the id of a fault, or its name; see "crib fault list"`, arg))
		}
		refs = append(refs, fault.Ref(arg))
	}
	return refs, nil
}

func faultHits(s fault.State) string {
	if s.Times > 0 {
		return fmt.Sprintf("%d/%d", s.Hits, s.Times)
	}
	return strconv.Itoa(s.Hits)
}

func printFaults(out io.Writer, states []fault.State) {
	for _, s := range states {
		printRow(out, "fault", "%d: %v (hits %s, waiting %d)", s.ID, s.Rule, faultHits(s), s.Waiting)
		if s.Problem != "" {
			printRow(out, "", "failed: %s", s.Problem)
		}
	}
}
