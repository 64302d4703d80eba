package fault

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"crib/internal/usertext"
	"crib/lab/tap/methods"
)

const (
	fileVersion = 1
	maxFile     = 1 << 20
)

// Read returns the rules in a YAML file, which docs/faults.md describes.
func Read(file io.Reader) ([]Rule, error) {
	document, err := readDocument(file)
	if err != nil {
		return nil, err
	}
	top, err := fieldsOf(document, `"version: 1" and "faults:"`)
	if err != nil {
		return nil, err
	}
	// The version comes first, since a newer file may have keys that are unknown here.
	version, list := top.find("version"), top.find("faults")
	if version != nil {
		if err := checkVersion(version.Value); err != nil {
			return nil, atLine(version.Line, err)
		}
	}
	if err := top.checkKeys([]string{"version", "faults"}); err != nil {
		return nil, err
	}
	switch {
	case version == nil:
		return nil, fmt.Errorf(`"version: %d" is missing`, fileVersion)
	case list == nil:
		return nil, errors.New(`"faults:" is missing`)
	case list.Kind != yaml.SequenceNode:
		return nil, atLine(list.Line, errors.New(`faults must be a list: start each rule with "- ", or write [] for none`))
	}
	rules := make([]Rule, len(list.Content))
	for i, item := range list.Content {
		rules[i], err = readRule(resolveAlias(item))
		if err != nil {
			return nil, err
		}
	}
	return rules, nil
}

func checkVersion(text string) error {
	number, _ := strconv.ParseFloat(text, 64) // 0 for what is not a number
	if number > fileVersion {
		return fmt.Errorf("version %.20s is for a newer crib; this one reads version %d", text, fileVersion)
	}
	if number != fileVersion {
		return fmt.Errorf("the version must be %d", fileVersion)
	}
	return nil
}

// readDocument returns the file's one YAML document.
func readDocument(file io.Reader) (document *yaml.Node, _ error) {
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFile {
		return nil, errors.New("the file is larger than 1 MiB")
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF):
			return document, require(document != nil, "the file is empty")
		case err != nil:
			return nil, fmt.Errorf("%w (look for tabs, no-break spaces, a Markdown fence, "+
				"or a pattern that starts with * and has no quotes)", err)
		case next.Content[0].ShortTag() == "!!null": // a stray "---"
		case document != nil:
			return nil, atLine(next.Line, errors.New("a second document starts; put all rules in one list"))
		default:
			document = next.Content[0]
		}
	}
}

func readRule(node *yaml.Node) (r Rule, _ error) {
	given, err := fieldsOf(node, "a rule such as {method: PullImage, error: Unavailable}")
	if err != nil {
		return r, err
	}
	options := map[string]Option{"method": {
		Choices: methods.Names(), noun: "CRI method",
		set: func(r *Rule, name string) error {
			r.Method = name
			return nil
		},
	}}
	for _, option := range Options {
		options[option.Name] = option
	}
	if err := given.checkKeys(sortedKeys(options)); err != nil {
		return r, err
	}
	for _, f := range given {
		option, text := options[f.key], f.value.Value
		switch {
		case f.value.Kind != yaml.ScalarNode:
			return r, atLine(f.line, fmt.Errorf("%s takes a single value", f.key))
		case f.value.ShortTag() == "!!null":
			text = ""
		case option.Switch:
			var on bool
			if err := f.value.Decode(&on); err == nil { // YAML also takes yes and no
				text = strconv.FormatBool(on)
			}
		}
		if err := option.Set(&r, text); err != nil {
			return r, atLine(f.line, fmt.Errorf("%s: %w", f.key, err))
		}
	}
	if r.Method == "" {
		return r, atLine(node.Line, errors.New("the rule has no method"))
	}
	return r, atLine(node.Line, r.Check())
}

type field struct {
	key   string
	line  int
	value *yaml.Node
}

type fields []field

// fieldsOf returns the fields of a YAML mapping, in the order of their lines. Decoding into a map refuses
// repeated keys and expands "<<" merges, but loses the keys' line numbers, so those come from the node.
func fieldsOf(node *yaml.Node, expected string) (all fields, _ error) {
	if node.Kind != yaml.MappingNode {
		return nil, atLine(node.Line, errors.New("expected "+expected))
	}
	var values map[string]yaml.Node
	if err := node.Decode(&values); err != nil {
		return nil, err
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		lines[pair[0].Value] = pair[0].Line
	}
	for key, value := range values {
		all = append(all, field{key, cmp.Or(lines[key], value.Line), resolveAlias(&value)})
	}
	slices.SortFunc(all, func(a, b field) int { return cmp.Or(a.line-b.line, cmp.Compare(a.key, b.key)) })
	return all, nil
}

func (all fields) find(key string) *yaml.Node {
	if i := slices.IndexFunc(all, func(f field) bool { return f.key == key }); i >= 0 {
		return all[i].value
	}
	return nil
}

func (all fields) checkKeys(valid []string) error {
	for _, f := range all {
		if err := usertext.CheckName("key", f.key, valid); err != nil {
			return atLine(f.line, err)
		}
	}
	return nil
}

func resolveAlias(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func atLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", line, err)
}
