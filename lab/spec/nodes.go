package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"crib/internal/cause"
	"crib/internal/yamlfile"
	"crib/lab/nodes"
	"crib/sandbox/api"
)

// OfNode are the options that each node has for itself.
const OfNode = Node | Runtime | Programs

// maxNodeName leaves room in the paths of the node's sockets.
const maxNodeName = 24

// Nodes is how many a cluster has, or else those that it has besides the first.
type Nodes struct {
	Count int         `json:",omitempty"`
	Named []AddedNode `json:",omitempty"`
}

// AddedNode is any but the first. Without a release, a folder or a runtime, it has the cluster's. Its JSON is stored.
type AddedNode struct {
	Name       string  `json:"name"`
	Shape      Shape   `json:"shape"`
	Kubernetes string  `json:"kubernetes,omitempty"`
	BinDir     string  `json:"binDir,omitempty"`
	Runtime    *string `json:"runtime,omitempty"`
}

// AsNode returns a node that has the options of s.
func (s *Spec) AsNode(name string) (AddedNode, error) {
	if len(name) > maxNodeName || len(validation.IsDNS1123Label(name)) > 0 {
		return AddedNode{}, cause.Invalid.Errorf("node name %.40q is not valid; use up to %d lower-case letters, digits "+
			"and '-', with no '-' at either end", name, maxNodeName)
	}
	n := AddedNode{Name: name, Shape: s.Node, Kubernetes: s.Kubernetes, BinDir: s.BinDir}
	if s.Gives("runtime") {
		n.Runtime = &s.Runtime
	}
	return n, s.Node.Validate()
}

// AddedNodes returns those that s asks for.
func (s *Spec) AddedNodes() []AddedNode {
	all := slices.Clone(s.Nodes.Named)
	for number := 2; number <= s.Nodes.Count; number++ {
		all = append(all, AddedNode{Name: fmt.Sprint(nodes.First, "-", number), Shape: s.Node})
	}
	return all
}

var errTooManyNodes = cause.Invalid.Errorf("want 1 to %d nodes", api.MaxNodes)

func (s *Spec) nodes() value {
	v := fieldValue(&s.Nodes, Form{FlagType: "string", Types: []string{"integer", "object"}})
	v.set = func(text string) (err error) {
		if s.Nodes = (Nodes{}); strings.HasPrefix(text, `[{"name":`) { // as texts writes it, for a record
			return json.Unmarshal([]byte(text), &s.Nodes.Named)
		}
		if s.Nodes.Count, err = parseCount(text); s.Nodes.Count > api.MaxNodes {
			return errTooManyNodes
		}
		return err
	}
	v.texts = func() []string {
		if named, _ := json.Marshal(s.Nodes.Named); s.Nodes.Named != nil { // it has only plain data
			return []string{string(named)}
		} else if s.Nodes.Count > 0 {
			return []string{strconv.Itoa(s.Nodes.Count)}
		}
		return nil
	}
	return v
}

// readNodes is not a part of the option's value, since it reads other rows of the Table.
func (s *Spec) readNodes(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return s.nodes().set(node.Value)
	}
	return yamlfile.Map("a number, or nodes such as {crib: {}, big: {cpus: 64}}", s.readNode)(node)
}

func (s *Spec) readNode(name string, options *yaml.Node) error {
	if name == nodes.First {
		return s.readShape(options)
	}
	if len(s.Nodes.Named) == api.MaxNodes-1 {
		return errTooManyNodes
	}
	own := &Spec{File: s.File}
	keys := yamlfile.Keys{}
	for _, o := range Options(OfNode) {
		if s.File != "" || o.Group == Node || o.Flag == "version" { // a scenario has no paths of this machine
			keys[o.Key] = o.value(own).read
		}
	}
	fields, err := yamlfile.FieldsOf(options, "a shape such as {cpus: 4, memory: 8Gi}, or {}")
	if err != nil {
		return err
	}
	if err := keys.Read(fields); err != nil {
		return err
	}
	if fields.Find("runtime") != nil {
		own.note("runtime", 0)
	}
	added, err := own.AsNode(name)
	s.Nodes.Named = append(s.Nodes.Named, added)
	return err
}

// readShape reads that of the first node.
func (s *Spec) readShape(shape *yaml.Node) error {
	fields, err := yamlfile.FieldsOf(shape, "a shape such as {cpus: 4, memory: 8Gi}")
	if err != nil {
		return err
	}
	if len(fields) > 0 && !reflect.DeepEqual(s.Node, Shape{}) {
		return errors.New("the first node has a shape already; give it either under node, or under nodes")
	}
	keys := yamlfile.Keys{}
	for _, o := range Options(Node) {
		keys[o.Key] = o.value(s).read
	}
	if err := keys.Read(fields); err != nil {
		return err
	}
	return s.Node.Validate()
}
