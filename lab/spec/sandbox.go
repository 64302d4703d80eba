package spec

import (
	"encoding/json"
	"fmt"
	"strings"

	"crib/internal/usertext"
	"crib/internal/yamlfile"
	"crib/sandbox/api"
)

// SandboxOptions checks the shape, and returns the options that start a sandbox.
func (s *Spec) SandboxOptions() (api.Options, error) {
	options := api.Options{RegistryMirrors: s.Mirrors, AllowHostLoopback: s.AllowHostLoopback}
	err := s.Node.AddTo(&options)
	return options, err
}

// OfSandbox describes a running sandbox.
func OfSandbox(node api.NodeInfo) (*Spec, error) {
	shape, err := ShapeOf(node.Options)
	var runtime struct{ Name string }
	_ = json.Unmarshal(node.Options.OtherRuntime, &runtime) // there is none for crib's own
	return &Spec{
		Mirrors: node.Options.RegistryMirrors, AllowHostLoopback: node.Options.AllowHostLoopback,
		SingleID: node.IDs.Mode == api.SingleID, Node: shape, Runtime: runtime.Name,
	}, err
}

// AddTo checks the shape, and puts it in the options that start a sandbox.
func (s Shape) AddTo(options *api.Options) error {
	if err := s.Validate(); err != nil {
		return err
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		return err
	}
	options.Lab, options.InventedCPUs = encoded, s.InventsTopology()
	return nil
}

// ShapeOf returns what AddTo put in a sandbox's options.
func ShapeOf(options api.Options) (s Shape, err error) {
	if len(options.Lab) == 0 {
		return s, nil
	}
	if err := json.Unmarshal(options.Lab, &s); err != nil {
		return s, fmt.Errorf("read the node's shape: %w", err)
	}
	return s, nil
}

// Containerd is the Runtime that is found on PATH.
const Containerd = "containerd"

// ParseRuntime reads the name of a runtime, or a path, which has a slash.
func ParseRuntime(text string) (string, error) { return parseRuntime(text, ExistingPath) }

func parseRuntime(text string, parsePath func(string) (string, error)) (string, error) {
	const own = "crib"
	switch {
	case strings.Contains(text, "/"):
		return parsePath(text)
	case text == own:
		return "", nil
	}
	return text, usertext.CheckName("runtime", text, []string{own, Containerd})
}

func (s *Spec) runtime() value {
	v := scalar(&s.Runtime, ParseRuntime, "string")
	v.read = yamlfile.Scalar(&s.Runtime, func(text string) (string, error) { return parseRuntime(text, s.pathInFile) })
	return v
}
