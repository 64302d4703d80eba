package scenario

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"crib/internal/usertext"
	"crib/internal/yamlfile"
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
	s := &Scenario{Path: path, Source: source, Cluster: true}
	if err := s.keys().Read(fields); err != nil {
		return nil, err
	}
	if fields.Find("version") == nil {
		return nil, yamlfile.AtLine(document.Line, fmt.Errorf(`"version: %d" is missing`, Version))
	}
	if !slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Action == Expect }) {
		return nil, yamlfile.AtLine(fields.Line("steps"), errors.New(
			`the scenario has no "expect" step, so it could never fail; add one that says what a correct Kubernetes does`))
	}
	s.KubeletLine = fields.Line("kubelet")
	if s.Cluster {
		return s, nil
	}
	if err := s.checkStandalone(fields); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Scenario) keys() yamlfile.Keys {
	keys := yamlfile.Keys{
		"version": func(*yaml.Node) error { return nil },
		"title":   yamlfile.Text(&s.Title),
		"link":    yamlfile.Text(&s.Link),
		"cluster": yamlfile.Bool(&s.Cluster),
		"steps":   yamlfile.Each("steps", s.readStep),
	}
	maps.Copy(keys, s.Keys())
	return keys
}

// checkStandalone refuses what needs an API server, in a scenario that has none.
func (s *Scenario) checkStandalone(fields yamlfile.Fields) error {
	const why = `with "cluster: false" there is only a kubelet`
	if len(s.Node.DRADevices) > 0 {
		return yamlfile.AtLine(fields.Line("node"), errors.New(why+", and DRA needs an API server"))
	}
	for component := range s.Flags {
		if component != programs.Kubelet {
			return yamlfile.AtLine(fields.Line("cluster"), fmt.Errorf("%s, and no %s to take flags", why, component))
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
