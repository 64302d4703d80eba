package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"crib/internal/usertext"
	"crib/internal/yamlfile"
	"crib/lab/calls"
	"crib/lab/invariant"
	"crib/lab/programs"
	"crib/lab/spec"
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
	s.InvariantsLine = fields.Line("invariants")
	hasExpect := slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Action == Expect })
	if !hasExpect && (len(s.Invariants) == 0 || len(s.Steps) == 0) {
		return nil, yamlfile.AtLine(fields.Line("steps"), errors.New(`the scenario has no "expect" step, so it could `+
			`never fail; add one that says what a correct Kubernetes does, or steps and "invariants: all"`))
	}
	if err := s.CheckNode(fields); err != nil {
		return nil, err
	}
	if err := s.checkSteps(s.Steps); err != nil {
		return nil, err
	}
	if err := s.checkRuleNames(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Scenario) keys() yamlfile.Keys {
	keys := yamlfile.Keys{
		"version": func(*yaml.Node) error { return nil },
		"title":   yamlfile.Text(&s.Title),
		"link":    yamlfile.Text(&s.Link),
		"steps":   yamlfile.Each("steps", s.readStep),
		"needs": yamlfile.Each("needs, such as [cgroup]", func(item *yaml.Node) error {
			s.Needs = append(s.Needs, item.Value)
			return usertext.CheckName("need", item.Value, allNeeds)
		}),

		ImagesKey:    yamlfile.Each("image archives, such as [./driver.tar]", s.readImage),
		"invariants": s.readInvariants,
	}
	maps.Copy(keys, s.NodeKeys())
	return keys
}

func (s *Scenario) readInvariants(value *yaml.Node) error {
	if value.Kind == yaml.ScalarNode && value.Value == "all" {
		s.Invariants = invariant.Names()
		return nil
	}
	return yamlfile.Each("names such as [init-order], or the word all", func(item *yaml.Node) error {
		var name string
		if err := yamlfile.Text(&name)(item); err != nil {
			return err
		}
		s.Invariants = append(s.Invariants, name)
		return usertext.CheckName("invariant", name, invariant.Names())
	})(value)
}

// NodeKeys returns the readers of what runs before the first step. A lesson has the same keys.
func (s *Scenario) NodeKeys() yamlfile.Keys {
	keys := s.ScenarioKeys()
	keys["cluster"] = yamlfile.Bool(&s.Cluster)
	return keys
}

// ReadSteps reads a list of steps that stands by itself, as a lesson's do. The node must be known by then.
func (s *Scenario) ReadSteps(list *yaml.Node) ([]Step, error) {
	first := len(s.Steps)
	if err := yamlfile.Each("steps", s.readStep)(list); err != nil {
		return nil, yamlfile.AtLine(list.Line, err)
	}
	return s.Steps[first:], s.checkSteps(s.Steps[first:])
}

const onlyKubelet = `with "cluster: false" there is only a kubelet`

// CheckNode follows the reading of NodeKeys. It refuses what needs an API server, in a scenario that has none.
func (s *Scenario) CheckNode(fields yamlfile.Fields) error {
	s.NoteLines(fields)
	if s.Cluster {
		return nil
	}
	if len(s.AddedNodes()) > 0 {
		return yamlfile.AtLine(fields.Line("nodes"), errors.New(onlyKubelet+", and several nodes need an API server"))
	}
	if len(s.Node.DRADevices) > 0 {
		return yamlfile.AtLine(fields.Line("node"), errors.New(onlyKubelet+", and DRA needs an API server"))
	}
	forOne := spec.Spec{Flags: s.Flags}
	forOne.Gates = slices.DeleteFunc(slices.Clone(s.Gates), func(gate spec.Gate) bool { return gate.Component == "" })
	for _, component := range programs.Components {
		if component != programs.Kubelet && len(forOne.FlagsOf(component)) > 0 {
			return yamlfile.AtLine(fields.Line("cluster"), fmt.Errorf("%s, and no %s to take flags", onlyKubelet, component))
		}
	}
	return nil
}

// checkSteps does the same for steps, and makes their pods static ones if there is no API server.
func (s *Scenario) checkSteps(steps []Step) error {
	for i := range steps {
		step := &steps[i]
		during := cmp.Or(step.Condition.During, &Step{})
		if err := s.checkEvent(cmp.Or(step.Event, during.Event)); err != nil {
			return yamlfile.AtLine(step.Line, err)
		}
		if s.Cluster {
			continue
		}
		if calls.IsRequest(step.Rule.Method) {
			return yamlfile.AtLine(step.Line, fmt.Errorf("%s, which has no API server to ask", onlyKubelet))
		}
		ref := step.Condition.Object
		if s.RuntimeOnly && (ref.Kind != "" || step.Action == Apply) {
			return yamlfile.AtLine(step.Line, errors.New(`with "kubernetes: false" there are no objects; use crictl`))
		}
		if ref.Kind != "" && !IsPod(ref) {
			return yamlfile.AtLine(step.Line, fmt.Errorf("%s, whose only objects are pods, not %.100q", onlyKubelet, ref.Kind))
		}
		step.Static = true
		if err := step.checkStatic(); err != nil {
			return yamlfile.AtLine(step.Line, fmt.Errorf("%s: %w", onlyKubelet, err))
		}
	}
	return nil
}
