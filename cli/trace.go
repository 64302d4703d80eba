package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/calls"
	"crib/lab/clock"
	"crib/lab/cluster"
	"crib/lab/folder"
	"crib/lab/nodes"
	"crib/lab/programs"
	"crib/lab/trace"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

func (a *app) trace() *cobra.Command {
	var flags traceFlags
	var query trace.Query
	var since time.Duration
	var kubeletLog bool
	cmd := &cobra.Command{
		Use:   "trace",
		Short: "Follow CRI calls, what crib does for them, and the frames of streams",
		Long: "Follow one timeline of CRI calls, the steps that crib takes for them, the frames of their streams,\n" +
			"and in a cluster what the kubelet tells the API server.\n" +
			"Credentials, tokens and environment values are redacted, and stream contents left out, unless you ask.",
		Example: "  crib trace --pod 'web-*' --since 5m\n  crib trace --web\n  crib trace -o json >bug.jsonl",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) (err error) {
			query.Filter, err = flags.checkedFilter()
			if err != nil {
				return err
			}
			if since > 0 {
				query.Since = clock.Of(a.layout).Now().Add(-since)
			} else if query.PastOnly || flags.web {
				query.Since = time.Unix(0, 0)
			}
			logOf, err := a.resolveNodes(cmd.Context(), query.Nodes)
			if err != nil {
				return err
			}
			source := func(ctx context.Context) iter.Seq2[[]trace.Event, error] { return trace.Events(ctx, a.node, query) }
			if !kubeletLog {
				return flags.show(cmd, !query.PastOnly, source)
			}
			log, err := a.openKubeletLog(cmd.Context(), logOf, query.Filter)
			if err != nil {
				return err
			}
			defer log.Close()
			return flags.show(cmd, !query.PastOnly, func(ctx context.Context) iter.Seq2[[]trace.Event, error] {
				whole := io.NewSectionReader(log, 0, math.MaxInt64)
				return trace.WithKubeletLog(ctx, source(ctx), whole, query, clock.Of(a.layout).Now)
			})
		}),
	}
	flags.add(cmd)
	cmd.Flags().DurationVar(&since, "since", 0, "start with the events of this long ago, as far as the ring has them")
	cmd.Flags().BoolVar(&query.PastOnly, "no-follow", false, "show the ring's events, and stop")
	cmd.Flags().BoolVar(&query.Payloads, "payloads", false, "show the contents of streams, up to 4 KiB of each frame")
	cmd.Flags().BoolVar(&query.Secrets, "secrets", false, "do not redact the messages that come from now on")
	cmd.Flags().BoolVar(&kubeletLog, "kubelet-log", false,
		"add the lines of the kubelet's log that name a --pod; they are not redacted")
	cmd.AddCommand(a.traceView(), a.traceDiff())
	return cmd
}

// resolveNodes checks each pattern that is a plain name, and makes it the one in the trace.
// It returns the last such node, or else the first one.
func (a *app) resolveNodes(ctx context.Context, patterns []string) (l layout.Layout, _ error) {
	info, err := api.Info.Do(ctx, a.node, rpc.None{})
	if err != nil {
		return l, err
	}
	l = a.layout
	for i, pattern := range patterns {
		if trace.IsGlob(pattern) {
			continue
		}
		if l, err = nodes.Find(a.layout, pattern); err != nil {
			return l, usageError(err)
		}
		patterns[i] = cmp.Or(l.Node, nodes.Name(info.Config))
	}
	return l, nil
}

func (a *app) openKubeletLog(ctx context.Context, l layout.Layout, filter trace.Filter) (*os.File, error) {
	if len(filter.Pods) == 0 {
		return nil, usageError(errors.New("--kubelet-log needs a --pod, such as web or '*'"))
	}
	if _, err := cluster.CurrentPlan.Do(ctx, a.kubeRole(), rpc.None{}); err != nil {
		return nil, fmt.Errorf(`--kubelet-log: "crib kubelet" logs to its own terminal, and %s`,
			a.explainNoCluster(err).Error())
	}
	return os.Open(folder.Of(l).Log(programs.Kubelet))
}

func (a *app) traceView() *cobra.Command {
	var flags traceFlags
	cmd := &cobra.Command{
		Use:   "view FILE",
		Short: "Open a saved trace",
		Long:  "Open a trace that \"crib trace -o json\" saved: as a web page, unless you give -o or --html.",
		Example: "  crib trace view bug.jsonl\n  crib trace view bug.jsonl --html bug.html\n" +
			"  crib trace view bug.jsonl -o text",
		Args: cobra.ExactArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			a.stopWatchdog()
			filter, err := flags.checkedFilter()
			if err != nil {
				return err
			}
			if sameFile(args[0], flags.html) {
				return usageError(fmt.Errorf("--html %s would overwrite the trace; name another file", flags.html))
			}
			saved, err := trace.Open(args[0])
			if err != nil {
				return err
			}
			defer saved.Close()
			events := eventsOf(cmd, args[0], saved)
			flags.web = flags.html == "" && !cmd.Flags().Changed("output")
			if flags.web { // a mistake would otherwise show only in the browser
				for _, err := range events {
					if err != nil {
						return err
					}
				}
			}
			return flags.show(cmd, false, func(ctx context.Context) iter.Seq2[[]trace.Event, error] {
				return func(yield func([]trace.Event, error) bool) {
					for batch, err := range events {
						batch = slices.DeleteFunc(batch, func(e trace.Event) bool { return !filter.Matches(&e) })
						if ctx.Err() != nil || !yield(batch, err) {
							return
						}
					}
				}
			})
		}),
	}
	flags.add(cmd)
	return cmd
}

// eventsOf names the file in each error, and warns once if that is cut short.
func eventsOf(cmd *cobra.Command, path string, saved *trace.File) iter.Seq2[[]trace.Event, error] {
	var once sync.Once
	truncated := func(why error) { once.Do(func() { warn(cmd, fmt.Sprint(path, ": ", why)) }) }
	return func(yield func([]trace.Event, error) bool) {
		for batch, err := range saved.Events(truncated) {
			if err != nil {
				err = fmt.Errorf("%s: %w", path, err)
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// traceFlags choose events and how to show them.
type traceFlags struct {
	filter            trace.Filter
	output            outputFormat
	verbose, all, web bool
	port              uint16
	html              string
}

func (f *traceFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.filter.Nodes, "node", nil, "only nodes with this `NAME`, which may have * and ?")
	flags.StringSliceVar(&f.filter.Pods, "pod", nil,
		"only pods with this `NAME` or NAMESPACE/NAME, which may have * and ?, or id")
	flags.StringSliceVar(&f.filter.Containers, "container", nil, "only containers with this `NAME` or id")
	flags.StringSliceVar(&f.filter.Methods, "method", nil,
		"only calls of this `METHOD`, which may have * and ?, and what follows from them")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show whole messages")
	flags.BoolVar(&f.all, "all", false, "do not fold polling and pings, or sum up data")
	flags.BoolVar(&f.web, "web", false, "serve a sequence diagram on loopback")
	flags.Uint16Var(&f.port, "port", 0, "the port of that page (default any free one)")
	flags.StringVar(&f.html, "html", "",
		"write that page to `FILE`, with the events in it; a live trace does so at Ctrl-C")
	f.output.addFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("web", "html", "output")
	names := cobra.FixedCompletions(calls.Names(), cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("method", names) // fails only for an unknown flag
}

func (f *traceFlags) checkedFilter() (trace.Filter, error) {
	for _, pattern := range slices.Concat(f.filter.Nodes, f.filter.Pods, f.filter.Containers, f.filter.Methods) {
		if _, err := path.Match(pattern, ""); err != nil {
			return f.filter, usageError(fmt.Errorf("%q: %w", pattern, err))
		}
	}
	for _, method := range f.filter.Methods {
		if !trace.IsGlob(method) {
			if err := calls.Check(method); err != nil {
				return f.filter, usageError(err)
			}
		}
	}
	return f.filter, nil
}
