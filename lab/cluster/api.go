package cluster

import (
	"encoding/json"
	"errors"
	"fmt"

	"crib/internal/rpc"
	"crib/lab/cluster/addons"
	"crib/lab/node"
	"crib/lab/supervise"
)

// The calls that the kube role answers on its socket.
const (
	// up starts the cluster. If the caller disconnects before the last step, the start is canceled.
	up      rpc.Feed[Plan, Step]               = "StartCluster"
	Inspect rpc.Call[rpc.None, Status]         = "KubeInspect"
	Restart rpc.Call[RestartRequest, []string] = "ClusterRestart" // returns warnings
	stop    rpc.Call[rpc.None, rpc.None]       = "KubeStop"
	// stopKubelet is the first step of a shutdown. Like stop, it fails while the cluster starts.
	stopKubelet rpc.Call[rpc.None, rpc.None] = "KubeStopKubelet"
	// CurrentPlan returns what the cluster runs with.
	CurrentPlan rpc.Call[rpc.None, Plan] = "CurrentPlan"
	// KubeletPods returns the pods that the kubelet itself lists.
	KubeletPods rpc.Call[rpc.None, []json.RawMessage] = "KubeletPods"
)

// Step is one line of progress. The last has Done or Error set, or both if only added nodes have failed.
type Step struct {
	Text    string
	Warning bool
	Done    bool
	Error   string
	// AlreadyUp comes with Done if another command has started the cluster, with a plan of its own.
	AlreadyUp bool
}

// RestartRequest is the request to restart one component. Kubelet is ignored for the other components.
type RestartRequest struct {
	Component string
	Kubelet   node.KubeletOptions
	Caller    supervise.Caller
}

// Status is the output of "crib kube status -o json". Fields may be added, but never changed.
type Status struct {
	Running    bool               `json:"running"`
	Server     string             `json:"server,omitempty"`
	Kubeconfig string             `json:"kubeconfig,omitempty"`
	Node       string             `json:"node,omitempty"`
	NodeReady  bool               `json:"nodeReady"`
	Components []supervise.Status `json:"components,omitempty"`
	Problems   []string           `json:"problems,omitempty"`

	LoadBalancers []addons.Port `json:"loadBalancers,omitempty"`
	// Nodes has the added ones. Each has only its own components, and is not Running if it is down.
	Nodes []Status `json:"nodes,omitempty"`
}

// Err describes the components that have a Problem, or returns nil if none has.
func (s Status) Err() error {
	var problems []error
	for _, c := range s.Components {
		problems = append(problems, c.Err())
	}
	for _, n := range s.Nodes {
		if !n.Running {
			problems = append(problems, fmt.Errorf(`node %s is down; "crib node add %[1]s" starts it again`, n.Node))
		} else if err := n.Err(); err != nil {
			problems = append(problems, fmt.Errorf("on node %s, %w", n.Node, err))
		}
	}
	return errors.Join(problems...)
}
