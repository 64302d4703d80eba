package runtimes

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"crib/internal/rpc"
	"crib/net/nodenet"
	"crib/sandbox/api"
)

// crib is its own CNI plugin, so that pods get the network that they have on crib's runtime, and none needs installing.
// See https://www.cni.dev/docs/spec.

const (
	cniVersion = "1.0.0"
	cniConfig  = `{"cniVersion": "` + cniVersion + `", "name": "crib",
	"plugins": [{"type": "crib", "capabilities": {"portMappings": true}}]}`
)

type cniRequest struct {
	CNIVersion    string
	RuntimeConfig struct {
		PortMappings []struct {
			HostPort, ContainerPort uint16
			Protocol                string
			HostIP                  netip.Addr
		}
	}
}

// cniReply is a result, a list of versions or an error.
type cniReply struct {
	CNIVersion string         `json:"cniVersion"`
	Interfaces []cniInterface `json:"interfaces,omitempty"`
	IPs        []cniAddress   `json:"ips,omitempty"`
	Supported  []string       `json:"supportedVersions,omitempty"`
	Code       int            `json:"code,omitempty"`
	Message    string         `json:"msg,omitempty"`
}

type cniInterface struct {
	Name    string `json:"name"`
	Sandbox string `json:"sandbox"`
}

type cniAddress struct {
	Address   netip.Prefix `json:"address"`
	Interface int          `json:"interface"`
}

// runCNI has nothing to do as the plugin "loopback", since the node brings up lo with the pod's link.
func (s settings) runCNI(isLoopback bool) (exitCode int) {
	var request cniRequest
	var reply cniReply
	err := json.NewDecoder(os.Stdin).Decode(&request)
	node, id := rpc.NewClient(s.Layout.NodeSocket()), os.Getenv("CNI_CONTAINERID")
	switch command := os.Getenv("CNI_COMMAND"); {
	case command == "VERSION":
		reply.Supported = []string{"0.3.1", cniVersion}
	case err != nil || isLoopback:
	case command == "ADD":
		reply, err = connect(node, id, request)
	case command == "DEL":
		_, err = api.StopPod.Do(context.Background(), node, id)
	}
	if err != nil {
		const pluginsOwnError = 100
		reply, exitCode = cniReply{Code: pluginsOwnError, Message: err.Error()}, 1
	}
	reply.CNIVersion = request.CNIVersion
	_ = json.NewEncoder(os.Stdout).Encode(reply) // if the runtime has gone, no one is left to tell
	return exitCode
}

func connect(node *rpc.Client, id string, request cniRequest) (cniReply, error) {
	spec := api.PodSpec{
		ID: id, Network: os.Getenv("CNI_NETNS"), Name: cniArgument("K8S_POD_NAMESPACE") + "/" + cniArgument("K8S_POD_NAME"),
	}
	for _, m := range request.RuntimeConfig.PortMappings {
		spec.Ports = append(spec.Ports,
			api.Port{Protocol: m.Protocol, HostIP: m.HostIP, Host: m.HostPort, Pod: m.ContainerPort})
	}
	pod, err := api.RunPod.Do(context.Background(), node, spec)
	if err != nil {
		return cniReply{}, fmt.Errorf("connect the pod: %w", err)
	}
	return cniReply{
		Interfaces: []cniInterface{{nodenet.PodInterface, spec.Network}},
		IPs:        []cniAddress{{Address: netip.PrefixFrom(pod.Address, pod.Address.BitLen())}},
	}, nil
}

func cniArgument(key string) string {
	for pair := range strings.SplitSeq(os.Getenv("CNI_ARGS"), ";") {
		if value, ok := strings.CutPrefix(pair, key+"="); ok {
			return value
		}
	}
	return ""
}
