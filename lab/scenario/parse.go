package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"crib/internal/usertext"
	"crib/internal/yamlfile"
	"crib/lab/kube"
	"crib/lab/kube/programs"
)

// Load reads and checks a file of up to 1 MiB.
func Load(path string) (*Scenario, error) {
	text, err := usertext.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, string(text))
}

// Parse checks all that can be checked without Kubernetes. A mistake at a line is a *yamlfile.LineError.
func Parse(path, source string) (*Scenario, error) {
	document, err := yamlfile.Document([]byte(source))
	if err != nil {
		return nil, err
	}
	fields, err := yamlfile.FieldsOf(document, `"version: 1" and "steps:"; "crib test --init" prints an example`)
	if err != nil {
		return nil, err
	}
	// The version comes first, since a newer file may have keys that are unknown here.
	if version := fields.Find("version"); version != nil {
		if err := yamlfile.CheckVersion(version, Version); err != nil {
			return nil, err
		}
	}
	s := &Scenario{Path: path, Source: source, Cluster: true, Flags: map[string][]string{}}
	if err := s.keys().Read(fields); err != nil {
		return nil, err
	}
	if fields.Find("version") == nil {
		return nil, yamlfile.AtLine(document.Line, fmt.Errorf(`"version: %d" is missing`, Version))
	}
	if !slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Action == Expect }) {
		return nil, yamlfile.AtLine(lineOf(fields, "steps"), errors.New(
			`the scenario has no "expect" step, so it could never fail; add one that says what a correct Kubernetes does`))
	}
	s.KubeletLine = lineOf(fields, "kubelet")
	if s.Cluster {
		return s, nil
	}
	if err := s.checkStandalone(fields); err != nil {
		return nil, err
	}
	return s, nil
}

// lineOf returns the line of a key, or else the first.
func lineOf(fields yamlfile.Fields, key string) int {
	i := slices.IndexFunc(fields, func(f yamlfile.Field) bool { return f.Key == key })
	return fields[max(i, 0)].Line
}

func (s *Scenario) keys() yamlfile.Keys {
	return yamlfile.Keys{
		"version":       func(*yaml.Node) error { return nil },
		"title":         yamlfile.Text(&s.Title),
		"link":          yamlfile.Text(&s.Link),
		"cluster":       yamlfile.Bool(&s.Cluster),
		"node":          s.readNode,
		"kubelet":       s.readKubelet,
		"feature-gates": s.readGates,
		"flags":         yamlfile.Map("a list of flags for each component, as in {kubelet: [--v=4]}", s.readFlags),
		"steps":         yamlfile.Each("steps", s.readStep),
	}
}

func (s *Scenario) readKubelet(node *yaml.Node) (err error) {
	if node.Kind != yaml.MappingNode {
		return errors.New("expected settings such as {maxPods: 20}")
	}
	s.Kubelet, err = toJSON(node)
	return err
}

// toJSON goes through Kubernetes' own YAML library, so that a manifest means what it would to kubectl.
func toJSON(node *yaml.Node) (json.RawMessage, error) {
	text, err := yaml.Marshal(node)
	if err != nil {
		return nil, err
	}
	return kubeyaml.YAMLToJSON(text)
}

func (s *Scenario) readGates(node *yaml.Node) error {
	add := func(gate string, value *yaml.Node) error {
		var on bool
		if err := yamlfile.Bool(&on)(value); err != nil {
			return err
		}
		setting := fmt.Sprintf("%s=%t", gate, on)
		if !strings.Contains(gate, ":") {
			s.Gates = append(s.Gates, setting)
			return nil
		}
		name, setting, _ := strings.Cut(setting, ":")
		component, err := kube.ComponentNamed(name)
		s.Flags[component] = append(s.Flags[component], "--feature-gates="+setting)
		return err
	}
	if node.Kind != yaml.ScalarNode {
		return yamlfile.Map("gates such as {EventedPLEG: true}", add)(node)
	}
	for item := range strings.SplitSeq(node.Value, ",") { // as on a command line
		gate, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		if err := add(gate, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}); err != nil {
			return fmt.Errorf("%.100s: %w", gate, err)
		}
	}
	return nil
}

func (s *Scenario) readFlags(name string, list *yaml.Node) error {
	component, err := kube.ComponentNamed(name)
	if err != nil {
		return err
	}
	return yamlfile.Each("flags", func(flag *yaml.Node) error {
		if !strings.HasPrefix(flag.Value, "-") {
			return errors.New("expected a flag with its value, as in --v=4")
		}
		s.Flags[component] = append(s.Flags[component], flag.Value)
		return nil
	})(list)
}

// checkStandalone refuses what needs an API server, in a scenario that has none.
func (s *Scenario) checkStandalone(fields yamlfile.Fields) error {
	const why = `with "cluster: false" there is only a kubelet`
	if len(s.Node.DRADevices) > 0 {
		return yamlfile.AtLine(lineOf(fields, "node"), errors.New(why+", and DRA needs an API server"))
	}
	for component := range s.Flags {
		if component != programs.Kubelet {
			return yamlfile.AtLine(lineOf(fields, "cluster"), fmt.Errorf("%s, and no %s to take flags", why, component))
		}
	}
	for i := range s.Steps {
		step := &s.Steps[i]
		ref := step.Condition.Object
		if ref.Kind != "" && !IsPod(ref) {
			return yamlfile.AtLine(step.Line, fmt.Errorf("%s, whose only objects are pods, not %.100q", why, ref.Kind))
		}
		step.Static = true
		if err := step.checkStatic(); err != nil {
			return yamlfile.AtLine(step.Line, fmt.Errorf("%s: %w", why, err))
		}
	}
	return nil
}
