package explore

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"crib/internal/yamlfile"
	"crib/lab/scenario"
)

// draft is the user's scenario with upsets added, in a form that can be shrunk and written as YAML. Each trial runs a
// draft's text, so the file of a finding is exactly what failed.
type draft struct {
	title      string
	setup      []*yaml.Node // the keys and values that are kept as they are
	hasCluster bool
	tracesAPI  bool // so that the run shows the kubelet's requests; an upset at one of those does that by itself
	invariants []string
	upsets     []Upset
	steps      []*yaml.Node
}

// newDraft makes a draft of a valid scenario. The upsets become its only triggers, so the scenario's own triggers
// become plain steps, and the steps that only its control takes are dropped.
func newDraft(s *scenario.Scenario, invariants []string) (draft, error) {
	document, err := yamlfile.Document([]byte(s.Source))
	if err != nil {
		return draft{}, err
	}
	d := draft{invariants: invariants, hasCluster: s.Cluster}
	d.setup = without(document, "version", "title", "link", "invariants", "steps").Content
	var top struct{ Steps []yaml.Node }
	if err := document.Decode(&top); err != nil {
		return draft{}, err
	}
	for _, step := range top.Steps {
		var marks struct{ Control bool }
		if err := step.Decode(&marks); err != nil {
			return draft{}, err
		}
		if !marks.Control {
			d.steps = append(d.steps, without(&step, "trigger", "upset"))
		}
	}
	return d, nil
}

// showingRequests returns the draft with the kubelet's requests in its trace, unless the scenario itself decides that.
func (d draft) showingRequests() draft {
	d.tracesAPI = d.hasCluster && valueAt(&yaml.Node{Kind: yaml.MappingNode, Content: d.setup}, "trace-api").IsZero()
	return d
}

// without returns a copy of a mapping that lacks some keys.
func without(mapping *yaml.Node, keys ...string) *yaml.Node {
	rest := *mapping
	rest.Content = nil
	for pair := range slices.Chunk(mapping.Content, 2) {
		if !slices.Contains(keys, pair[0].Value) {
			rest.Content = append(rest.Content, pair...)
		}
	}
	return &rest
}

// parts counts the upsets and the steps, which is what shrinking can take away.
func (d draft) parts() int { return len(d.upsets) + len(d.steps) }

// waitsAt reports whether the part at that index is a wait or an expect.
func (d draft) waitsAt(part int) bool {
	if part < len(d.upsets) {
		return false
	}
	var step struct{ Wait, Expect yaml.Node }
	_ = d.steps[part-len(d.upsets)].Decode(&step) // newDraft has decoded it before
	return !step.Wait.IsZero() || !step.Expect.IsZero()
}

// withoutParts returns the draft without the parts at those indexes.
func (d draft) withoutParts(parts ...int) draft {
	rest := d
	rest.upsets, rest.steps = nil, nil
	for i := range d.parts() {
		switch {
		case slices.Contains(parts, i):
		case i < len(d.upsets):
			rest.upsets = append(rest.upsets, d.upsets[i])
		default:
			rest.steps = append(rest.steps, d.steps[i-len(d.upsets)])
		}
	}
	return rest
}

func (d draft) text() string {
	type trigger struct {
		Fault   rule `yaml:"fault,flow"`
		Upset   bool `yaml:"upset"`
		Trigger bool `yaml:"trigger"`
	}
	steps := &yaml.Node{Kind: yaml.SequenceNode}
	for _, upset := range d.upsets {
		steps.Content = append(steps.Content, encode(trigger{upset.rule(d.hasCluster), true, true}))
	}
	steps.Content = append(steps.Content, d.steps...)
	document := encode(struct {
		Version    int      `yaml:"version"`
		Title      string   `yaml:"title,omitempty"`
		Invariants []string `yaml:"invariants,flow,omitempty"`
		TraceAPI   bool     `yaml:"trace-api,omitempty"`
	}{1, d.title, d.invariants, d.tracesAPI})
	document.Content = slices.Concat(document.Content, d.setup, []*yaml.Node{encode("steps"), steps})

	return asText(document)
}

// textAt is text for a file in another folder than the scenario's, from which its paths must lead to the same files.
func (d draft) textAt(scenarioDir, dir string) (string, error) {
	document, err := yamlfile.Document([]byte(d.text()))
	if err != nil {
		return "", err
	}
	paths := slices.Clone(valueAt(document, scenario.ImagesKey).Content)
	for _, step := range valueAt(document, "steps").Content {
		if apply := valueAt(step, string(scenario.Apply)); valueAt(apply, "kind").IsZero() {
			paths = append(paths, valueAt(apply, scenario.FileKey))
		}
	}
	from, fromErr := filepath.Abs(dir)
	to, toErr := filepath.Abs(scenarioDir)
	for _, path := range paths {
		if path.Value != "" && !filepath.IsAbs(path.Value) {
			path.Value, err = filepath.Rel(from, filepath.Join(to, path.Value))
			err = cmp.Or(fromErr, toErr, err)
		}
	}
	return asText(document), err
}

// valueAt returns the value of a key itself, to be changed, or else an empty node.
func valueAt(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if mapping.Kind == yaml.MappingNode && pair[0].Value == key {
			return pair[1]
		}
	}
	return new(yaml.Node)
}

func asText(document *yaml.Node) string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(document) // each node was parsed or encoded, and a Builder takes every write
	return text.String()
}

func encode[T any](value T) *yaml.Node {
	var node yaml.Node
	_ = node.Encode(value) // it has only strings, numbers and booleans
	return &node
}
