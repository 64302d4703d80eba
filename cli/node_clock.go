package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"crib/lab/event"
)

func (a *app) nodeClock() *cobra.Command {
	var steps []string
	return &cobra.Command{
		Use:   "clock STEP",
		Short: "Step the node's wall clock back or forwards",
		Long: "Step the wall clock of the kubelet and of the runtime by STEP, until \"crib down\". Steps add up.\n" +
			"Earlier timestamps keep their values. Timers, the control plane and the pods do not notice.",
		Example:            "  crib node clock -1h\n  crib node clock +90s",
		DisableFlagParsing: true, // cobra would take -1h for the flags -1 and -h
		Args: func(cmd *cobra.Command, args []string) (err error) {
			steps, err = parseWithNegatives(cmd.Flags(), args)
			if err != nil {
				return err
			}
			return cobra.ExactArgs(1)(cmd, steps)
		},
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			return a.happenWith(cmd, requestFor(event.Clock), steps[0])
		}),
	}
}

// parseWithNegatives parses the flags in args, and returns the arguments. A negative number is no flag.
func parseWithNegatives(flags *pflag.FlagSet, args []string) ([]string, error) {
	var negatives, rest []string
	for _, arg := range args {
		if len(arg) > 1 && arg[0] == '-' && strings.ContainsAny(arg[1:2], "0123456789.") {
			negatives = append(negatives, arg)
		} else {
			rest = append(rest, arg)
		}
	}
	if err := flags.Parse(rest); err != nil {
		return nil, err
	}
	if flags.Changed("help") {
		return nil, pflag.ErrHelp
	}
	return append(negatives, flags.Args()...), nil
}
