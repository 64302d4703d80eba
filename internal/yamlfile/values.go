package yamlfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"crib/internal/usertext"
)

// Field is one key of a mapping, with its value.
type Field struct {
	Key   string
	Line  int
	Value *yaml.Node
}

// Fields are those of one mapping, in the order of their lines.
type Fields []Field

// FieldsOf refuses a node that is not a mapping, with a message that says what was expected.
func FieldsOf(node *yaml.Node, expected string) (all Fields, _ error) {
	if node.Kind != yaml.MappingNode {
		return nil, AtLine(node.Line, errors.New("expected "+expected))
	}
	// Decoding into a map expands "<<" merges, but loses the keys' lines, so those come from the node.
	var values map[string]yaml.Node
	if err := node.Decode(&values); err != nil {
		return nil, AtLine(node.Line, err)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		if IsNull(pair[0]) { // which the decoder would drop
			return nil, AtLine(pair[0].Line, errors.New("a key is missing before the colon"))
		}
		lines[pair[0].Value] = pair[0].Line
	}
	for key, value := range values {
		all = append(all, Field{key, cmp.Or(lines[key], value.Line), &value})
	}
	slices.SortFunc(all, func(a, b Field) int { return cmp.Or(a.Line-b.Line, cmp.Compare(a.Key, b.Key)) })
	return all, nil
}

// Find returns a key's value, or nil.
func (all Fields) Find(key string) *yaml.Node {
	if i := slices.IndexFunc(all, func(f Field) bool { return f.Key == key }); i >= 0 {
		return all[i].Value
	}
	return nil
}

// Line returns the line of a key, or else that of the first.
func (all Fields) Line(key string) int {
	i := slices.IndexFunc(all, func(f Field) bool { return f.Key == key })
	return all[max(i, 0)].Line
}

// CheckKeys refuses a key that is not valid, and suggests the nearest that is.
func (all Fields) CheckKeys(valid []string) error {
	for _, f := range all {
		if err := usertext.CheckName("key", f.Key, valid); err != nil {
			return AtLine(f.Line, err)
		}
	}
	return nil
}

// A Reader takes a value from the file, and stores it somewhere.
type Reader func(*yaml.Node) error

// Keys are those that a mapping may have.
type Keys map[string]Reader

// Names returns the keys in order.
func (k Keys) Names() []string { return slices.Sorted(maps.Keys(k)) }

// Read gives each field to the Reader of its key.
func (k Keys) Read(all Fields) error {
	if err := all.CheckKeys(k.Names()); err != nil {
		return err
	}
	for _, f := range all {
		if err := f.Read(k[f.Key]); err != nil {
			return err
		}
	}
	return nil
}

// Read gives the field's value to read. An error that has no line yet gets the field's, and its key.
func (f Field) Read(read Reader) error {
	err := errors.New("the value is missing; check the indentation of what follows")
	if !IsNull(f.Value) {
		err = read(f.Value)
	}
	if err == nil || errors.As(err, new(*LineError)) {
		return err
	}
	return AtLine(f.Line, fmt.Errorf("%.100s: %w", f.Key, err))
}

// Scalar is a Reader of a single value, which parse turns into a T.
func Scalar[T any](target *T, parse func(string) (T, error)) Reader {
	return func(node *yaml.Node) (err error) {
		switch {
		case node.Kind != yaml.ScalarNode:
			return errors.New("it takes a single value; put text that starts with [ or { in quotes")
		case node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!"): // such as !!str, which is meant
			return errTag
		}
		*target, err = parse(node.Value)
		return err
	}
}

// Text is a Reader of any single value, as it was typed.
func Text(target *string) Reader {
	return Scalar(target, func(text string) (string, error) { return text, nil })
}

// Bool is a Reader of true and false, or yes and no.
func Bool(target *bool) Reader {
	return func(node *yaml.Node) (err error) {
		if node.Decode(target) == nil {
			return nil
		}
		*target, err = strconv.ParseBool(node.Value) // as in quotes
		if err != nil {
			return errors.New("want true or false")
		}
		return nil
	}
}

// Duration is a Reader of a time such as 1m30s.
func Duration(target *time.Duration) Reader {
	return Scalar(target, func(text string) (time.Duration, error) {
		duration, err := time.ParseDuration(text)
		if err != nil || duration <= 0 {
			return 0, fmt.Errorf("%.40q is not a time such as 30s or 2m", text)
		}
		return duration, nil
	})
}

// Each is a Reader of a list.
func Each(expected string, read Reader) Reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.SequenceNode {
			return fmt.Errorf(`expected a list of %s, each after "- "`, expected)
		}
		for _, item := range node.Content {
			if err := read(item); err != nil {
				return AtLine(item.Line, err)
			}
		}
		return nil
	}
}

// Map is a Reader of a mapping whose keys are the user's choice.
func Map(expected string, read func(key string, value *yaml.Node) error) Reader {
	return func(node *yaml.Node) error {
		all, err := FieldsOf(node, expected)
		if err != nil {
			return err
		}
		for _, f := range all {
			if err := f.Read(func(value *yaml.Node) error { return read(f.Key, value) }); err != nil {
				return err
			}
		}
		return nil
	}
}

// JSON goes through Kubernetes' own YAML library, so that a manifest means what it would to kubectl.
func JSON(node *yaml.Node) (json.RawMessage, error) {
	text, err := yaml.Marshal(node)
	if err != nil {
		return nil, err
	}
	return kubeyaml.YAMLToJSON(text)
}
