package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"crib/lab/event"
	"crib/lab/roles"
)

func (a *app) nodeDo() *cobra.Command {
	var request event.Request
	var list strings.Builder
	for _, row := range event.Table {
		fmt.Fprintf(&list, "\n  %-17s %s", row.Name, strings.TrimSuffix(row.Help, "."))
	}
	cmd := &cobra.Command{
		Use:       "do EVENT",
		Short:     "Make any event happen, by the name that it has in a scenario, a fault and the trace",
		Long:      "Make an event happen to the node:\n" + list.String(),
		Example:   "  crib node do kill-kubelet\n  crib node do pressure-memory --down-for 30s",
		Args:      cobra.ExactArgs(1),
		ValidArgs: event.Names(),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			request.Do = event.Name(args[0])
			return a.happen(cmd, request)
		}),
	}
	for _, p := range event.Params {
		if p.Key != event.Node { // every command has that in the same way
			cmd.Flags().Func(string(p.Key), p.Usage, func(text string) error { return p.Set(&request.Event, text) })
		}
	}
	addTimeoutFlag(cmd, &request.Timeout)
	return cmd
}

// happen is the work of every command that names an event.
func (a *app) happen(cmd *cobra.Command, request event.Request) error {
	if err := request.Check(); err != nil {
		return usageError(err)
	}
	stopProgress := func() {}
	if request.Do == event.FastForward {
		stopProgress = a.showFastForward(cmd, time.Duration(request.By))
	}
	outcome, err := event.Happen(cmd.Context(), a.layout, request)
	stopProgress()
	switch row := request.Do.Row(); {
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return fmt.Errorf("the %s did not finish: the sandbox has stopped, or %s was killed", row.Name, row.Role)
	case err != nil && row.Role == roles.Kube:
		return a.explainNoCluster(err)
	case outcome.NoKubelet, err != nil && isReboot(row.Name): // the cluster's supervisor may know why it has none
		err = errors.Join(err, a.clusterKubeletErr(cmd.Context()))
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), printable(nameSandbox(outcome.Text, a.name)))
	for _, warning := range outcome.Warnings {
		warn(cmd, warning)
	}
	return nil
}

// happenWith is happen for a command whose arguments are an event's values, in the order of the event's keys.
func (a *app) happenWith(cmd *cobra.Command, request event.Request, values ...string) error {
	for i, text := range values {
		if err := request.Do.Row().Takes[i].Param().Set(&request.Event, text); err != nil {
			return usageError(err)
		}
	}
	return a.happen(cmd, request)
}

func requestFor(name event.Name) event.Request { return event.Request{Event: event.Event{Do: name}} }
