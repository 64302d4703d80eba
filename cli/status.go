package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/fault"
	"crib/lab/runtimes"
	"crib/net/nodenet"
	"crib/sandbox/api"
	"crib/sandbox/doctor"
)

// statusReport is the output of "crib status -o json". Fields may be added, but never changed.
type statusReport struct {
	Name     string `json:"name"`
	Running  bool   `json:"running"`
	Endpoint string `json:"endpoint"`
	DataDir  string `json:"dataDir"`
	*runningReport
}

// runningReport is the part of the report that only a running sandbox has.
type runningReport struct {
	Version   string    `json:"version"`
	StartedAt time.Time `json:"startedAt"`
	StreamURL string    `json:"streamURL"`
	Runtime   string    `json:"runtime,omitempty"` // unless it is crib's own
	PIDs      struct {
		Node   int `json:"node"`
		Server int `json:"server,omitempty"`
	} `json:"pids"`
	IDs struct {
		Mode api.IDMode `json:"mode"`
		UIDs uint32     `json:"uids"`
		GIDs uint32     `json:"gids"`
	} `json:"ids"`
	Network struct {
		Node         netip.Addr   `json:"node"`
		DNS          netip.Addr   `json:"dns"`
		HostLoopback netip.Addr   `json:"hostLoopback,omitzero"`
		Pods         netip.Prefix `json:"pods"`
	} `json:"network"`
	Limits struct {
		Enforced    bool     `json:"enforced"`
		Controllers []string `json:"controllers,omitempty"`
		Cgroup      string   `json:"cgroup,omitempty"`
		Reason      string   `json:"reason,omitempty"`
	} `json:"limits"`
	PoweredOff      bool          `json:"poweredOff,omitempty"`
	RegistryMirrors []string      `json:"registryMirrors,omitempty"`
	Faults          []fault.State `json:"faults,omitempty"`
	Ports           []portReport  `json:"ports,omitempty"`

	info api.NodeInfo
	skip time.Duration // of the node's clock
}

func (a *app) status() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show whether the sandbox runs, and how it is set up",
		Long:    "Show whether the sandbox runs, and how it is set up. The exit code is 3 if it does not.",
		Example: "  crib status\n  crib status -o json | jq .pids.server",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) (err error) {
			r := statusReport{Name: a.name, Endpoint: a.layout.Endpoint(), DataDir: a.layout.Data}
			r.runningReport, err = a.inspect(cmd.Context())
			if err != nil && !errors.Is(err, rpc.ErrDown) {
				return err
			}
			r.Running = err == nil
			if output == "json" {
				printErr := printJSON(cmd.OutOrStdout(), r) // for a stopped sandbox too
				return errors.Join(printErr, err)
			}
			if r.Running {
				r.print(cmd.OutOrStdout())
			}
			return err
		}),
	}
	output.addFlag(cmd)
	return cmd
}

func (a *app) inspect(ctx context.Context) (*runningReport, error) {
	info, err := api.Info.Do(ctx, a.node, rpc.None{})
	if err != nil {
		return nil, err
	}
	r := &runningReport{
		Version:         info.Version,
		StartedAt:       info.StartedAt,
		StreamURL:       info.StreamURL,
		Runtime:         runtimes.Of(info.Options).String(),
		PoweredOff:      info.PoweredOff,
		RegistryMirrors: info.Options.RegistryMirrors,
		info:            info,
		skip:            clock.Of(a.layout).Skip(),
	}
	r.IDs.Mode, r.IDs.UIDs, r.IDs.GIDs = info.IDs.Mode, info.IDs.UIDs, info.IDs.GIDs
	r.Limits.Enforced, r.Limits.Reason = info.Cgroup.Exists(), info.Cgroup.WhyNone
	r.Limits.Cgroup, r.Limits.Controllers = info.Cgroup.Dir, info.Cgroup.Controllers
	r.Network.Node, r.Network.Pods = info.Addresses.Node, info.Addresses.Pods
	r.Network.DNS, r.Network.HostLoopback = info.Addresses.DNS, info.Addresses.Host
	first := rpc.NewClient(a.layout.First().NodeSocket())
	defer first.Close()
	r.Faults, err = fault.List.Do(ctx, first, rpc.None{})
	if err != nil {
		return nil, err
	}
	ports, err := api.HostPorts.Do(ctx, a.node, rpc.None{})
	if err != nil {
		return nil, err
	}
	for _, port := range ports {
		r.Ports = append(r.Ports, newPortReport(port))
	}
	r.PIDs.Server, _ = rpc.ListenerPID(ctx, a.layout.CRISocket()) // 0 while the server restarts
	r.PIDs.Node, err = rpc.ListenerPID(ctx, a.layout.NodeSocket())
	return r, err
}

func (r statusReport) print(out io.Writer) {
	uptime := (time.Since(r.StartedAt) + r.skip).Round(time.Second)
	fmt.Fprintf(out, "Sandbox %q has been up for %v (crib %s).\n", r.Name, uptime, r.Version)
	printNodeInfo(out, r.info)
	if r.skip > 0 {
		printRow(out, "clock", "%s, since it has been fast-forwarded", clock.Describe(r.skip))
	}
	printRow(out, "streams", "%s", r.StreamURL)
	if r.PIDs.Server == 0 {
		printRow(out, "pids", "node %d; the CRI server is down", r.PIDs.Node)
	} else {
		printRow(out, "pids", "node %d, server %d", r.PIDs.Node, r.PIDs.Server)
	}
	for _, port := range r.Ports {
		port.print(out)
	}
	printFaults(out, r.Faults)
}

// printNodeInfo prints the rows that "crib up" and "crib status" share.
func printNodeInfo(out io.Writer, info api.NodeInfo) {
	if info.PoweredOff {
		printRow(out, "power", "%s",
			nameSandbox(`off for a reboot, so there is no CRI; "crib node reboot" brings it back now`, info.Layout.Name))
	}
	printRow(out, "socket", "%s", info.Layout.Endpoint())
	if other := runtimes.Of(info.Options); other.Exists() {
		printRow(out, "runtime", "%s", other)
	}
	printRow(out, "data", "%s", info.Layout.Data)
	switch info.IDs.Mode {
	case api.SubordinateIDs:
		printRow(out, "ids", "you are root inside, with %d subordinate ids", info.IDs.UIDs-1)
	case api.SingleID:
		printRow(out, "ids", "a single id, so containers run only as their root: %s", info.IDs.WhySingle)
	case api.RootIDs:
		printRow(out, "ids", "started by root, so a container's root is the real root")
	}
	if doctor.Observe().EndsAtLogout(info.Cgroup) {
		printRow(out, "logout", "your last one ends the sandbox; %q prevents that", doctor.Linger)
	}
	if info.Cgroup.Exists() {
		printRow(out, "limits", "enforced for %s", strings.Join(info.Cgroup.Controllers, ", "))
	} else {
		printRow(out, "limits", "not enforced: %s", info.Cgroup.WhyNone)
	}
	loopback := "your loopback is closed to them"
	if info.Options.AllowHostLoopback {
		loopback = "your loopback is " + nodenet.HostName
	}
	printRow(out, "network", "node %s, pods in %s; %s", info.Addresses.Node, info.Addresses.Pods, loopback)
	for _, mirror := range info.Options.RegistryMirrors {
		printRow(out, "mirror", "%s", mirror)
	}
}
