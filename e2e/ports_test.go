//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// portReport is what scripts may rely on in the ports of "crib status -o json".
type portReport struct {
	Pod, PodID, Protocol          string
	HostPort, ContainerPort       int
	Address, NodeAddress, Problem string
}

// port returns the report of a pod's only host port.
func (s *sandbox) port(pod string) portReport {
	s.t.Helper()
	var status struct{ Ports []portReport }
	check(s.t, json.Unmarshal([]byte(s.crib("status", "-o", "json").ok()), &status))
	ports := slices.DeleteFunc(status.Ports, func(p portReport) bool { return p.PodID != pod })
	if len(ports) != 1 {
		s.t.Fatalf("the pod's ports are %+v", ports)
	}
	return ports[0]
}

func withHostPort(port int) *cri.PodSandboxConfig {
	config := podConfig()
	config.PortMappings = []*cri.PortMapping{{HostPort: int32(port), ContainerPort: 80}}
	return config
}

func TestHostPortsThatTheUserCannotHave(t *testing.T) {
	shared := up(t)
	const privileged = 13 // the test machine lets the user have 53 and up

	t.Run("privileged", func(t *testing.T) {
		s, config := shared.in(t), withHostPort(privileged)
		config.PortMappings = append(config.PortMappings,
			config.GetPortMappings()[0],
			&cri.PortMapping{ContainerPort: 81},
			&cri.PortMapping{HostPort: 82, ContainerPort: 82, HostIp: "localhost"})
		pod, _ := s.serve(config)
		port := s.port(pod)
		contains(t, port.Pod, config.GetMetadata().GetName())
		contains(t, port.Problem, "need root")
		equal(t, "node address", port.NodeAddress, fmt.Sprint(s.status().Network.Node, ":", privileged))
		contains(t, ask(t, "tcp", port.Address), "hi from")
		contains(t, s.crib("shell", "--", "workload", "ask", "tcp", port.NodeAddress, "hi").ok(), "hi from")
		contains(t, s.crib("status").ok(), "13/tcp", port.Address, port.NodeAddress)
		contains(t, s.crictl("inspectp", pod).ok(), "host port 82 is not published")
	})
	t.Run("crib run", func(t *testing.T) {
		shared.in(t).crib("run", "--rm", "-p", fmt.Sprint(privileged+1, ":80"), busybox, "false").
			fails(1, "host port 14/tcp is at 127.0.0.1:", "need root")
	})
	t.Run("held by the previous attempt", func(t *testing.T) {
		s, number := shared.in(t), freePort()
		config := withHostPort(number)
		old := s.runPod(config)
		config.Metadata.Attempt++
		pod, _ := s.serve(config)
		contains(t, s.port(pod).Problem, "taken")
		s.removePod(old)
		equal(t, "problem", s.port(pod).Problem, "")
		contains(t, ask(t, "tcp", fmt.Sprint("127.0.0.1:", number)), "hi from")
	})
}

func TestPublishedPortOutlivesEMFILE(t *testing.T) {
	s, number := up(t), freePort()
	s.serve(withHostPort(number))
	node, address := s.status().PIDs.Node, fmt.Sprint("127.0.0.1:", number)
	var limit unix.Rlimit
	check(t, unix.Prlimit(node, unix.RLIMIT_NOFILE, nil, &limit))
	check(t, unix.Prlimit(node, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}, nil))

	waiting := must(net.Dial("tcp", address))(t)
	defer waiting.Close()
	must(fmt.Fprintln(waiting, "hi"))(t)
	check(t, waiting.SetReadDeadline(time.Now().Add(300*time.Millisecond)))
	_, err := waiting.Read(make([]byte, 1))
	check(t, unix.Prlimit(node, unix.RLIMIT_NOFILE, &limit, nil))
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("with no descriptors, the client got %v, and did not wait", err)
	}
	contains(t, ask(t, "tcp", address), "hi from")
}
