package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/sandbox/api"
)

// portReport is a host port in "crib status". Fields may be added, but never changed.
type portReport struct {
	Pod           string         `json:"pod"`
	PodID         string         `json:"podID"`
	Protocol      string         `json:"protocol"`
	HostIP        netip.Addr     `json:"hostIP,omitzero"`
	HostPort      uint16         `json:"hostPort"`
	ContainerPort uint16         `json:"containerPort"`
	Address       netip.AddrPort `json:"address,omitzero"` // on the user's machine
	NodeAddress   netip.AddrPort `json:"nodeAddress,omitzero"`
	Problem       string         `json:"problem,omitempty"`
}

func newPortReport(p api.HostPort) portReport {
	r := portReport{
		Pod: p.PodName, PodID: p.PodID,
		Protocol: p.Port.Protocol, HostIP: p.Port.HostIP, HostPort: p.Port.Host, ContainerPort: p.Port.Pod,
		Address: p.OnUser, NodeAddress: p.OnNode,
	}
	if p.Problem != nil {
		r.Problem = strings.ReplaceAll(p.Problem.Message, "\n", "; ")
	}
	return r
}

func (r portReport) print(out io.Writer) {
	printRow(out, "port", "%d/%s of %s is %s", r.HostPort, r.Protocol, r.Pod, r.where())
	if r.Problem != "" {
		printRow(out, "", "(%s)", r.Problem)
	}
}

func (r portReport) where() string {
	switch {
	case r.Address.IsValid() && r.NodeAddress.IsValid():
		return fmt.Sprintf("at %s, and at %s in \"crib shell\"", r.Address, r.NodeAddress)
	case r.Address.IsValid():
		return fmt.Sprintf("at %s", r.Address)
	case r.NodeAddress.IsValid():
		return fmt.Sprintf("only at %s in \"crib shell\"", r.NodeAddress)
	}
	return "not served"
}

// checkHostPorts is stricter than the CRI, because the user of "crib run -p" will now connect to the
// port that they typed. It fails if that would reach something else, and tells of any other surprise.
func checkHostPorts(ctx context.Context, node *rpc.Client, podID string, out io.Writer) error {
	ports, err := api.HostPorts.Do(ctx, node, rpc.None{})
	if err != nil {
		return err
	}
	for _, port := range ports {
		if port.PodID != podID || port.Problem == nil {
			continue
		}
		r, problem := newPortReport(port), port.Problem.Err()
		if errors.Is(problem, cause.Exists) || !r.Address.IsValid() {
			return fmt.Errorf("host port %d/%s: %w", r.HostPort, r.Protocol, problem)
		}
		fmt.Fprintf(out, "crib: host port %d/%s is %s (%s)\n", r.HostPort, r.Protocol, r.where(), r.Problem)
	}
	return nil
}
