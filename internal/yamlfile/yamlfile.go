// Package yamlfile reads YAML files that people write, so that each mistake is reported with its line.
// Read yamlfile.go first, then values.go.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// maxExpanded bounds a document once its aliases are written out. A few lines of them can stand for gigabytes.
const maxExpanded = 8 << 20

// ErrEmpty is for a file that has nothing but comments.
var ErrEmpty = errors.New("the file is empty")

var errTag = errors.New("YAML takes a leading ! for a tag; put the value in quotes")

// LineError is a mistake at a line of a file.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// AtLine gives err a line, unless it is nil or has one.
func AtLine(line int, err error) error {
	if err == nil || errors.As(err, new(*LineError)) {
		return err
	}
	return &LineError{line, err}
}

// Documents returns those that are not empty. They have no aliases left, and no repeated keys.
func Documents(text []byte) (documents []*yaml.Node, _ error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	budget := maxExpanded
	var lines [][]rune
	for line := range bytes.Lines(text) {
		lines = append(lines, bytes.Runes(line))
	}
	for {
		var next yaml.Node
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, fmt.Errorf("%w (look for tabs, no-break spaces, a Markdown fence, "+
				`or a value without quotes that starts with * or has ": " in it)`, err)
		case IsNull(next.Content[0]): // a stray "---"
			continue
		}
		if err := expand(&next, &budget, 0); err != nil {
			return nil, err
		}
		if err := checkBareTags(next.Content[0], lines); err != nil {
			return nil, err
		}
		documents = append(documents, next.Content[0])
	}
}

// checkBareTags refuses a value such as "! grep x". YAML drops the "!" without a trace in the node,
// which would reverse the command, so this looks at the text.
func checkBareTags(node *yaml.Node, lines [][]rune) error {
	if node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle == 0 && node.Line <= len(lines) {
		line := lines[node.Line-1]
		if node.Column <= len(line) && line[node.Column-1] == '!' {
			return AtLine(node.Line, errTag)
		}
	}
	for _, child := range node.Content {
		if err := checkBareTags(child, lines); err != nil {
			return err
		}
	}
	return nil
}

// Document returns the one document of a file.
func Document(text []byte) (*yaml.Node, error) {
	documents, err := Documents(text)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return nil, ErrEmpty
	case len(documents) > 1:
		return nil, AtLine(documents[1].Line, errors.New("a second document starts, and the file can hold only one"))
	}
	return documents[0], nil
}

// expand replaces each alias under node by what it names, and takes the result's size from budget.
func expand(node *yaml.Node, budget *int, depth int) error {
	const nodeSize, maxDepth = 4, 200
	*budget -= nodeSize + len(node.Value)
	switch {
	case *budget < 0:
		return AtLine(node.Line, fmt.Errorf("with its aliases written out, the file is larger than %d MiB", maxExpanded>>20))
	case depth > maxDepth:
		return AtLine(node.Line, fmt.Errorf("values are nested more than %d deep, or an alias contains itself", maxDepth))
	}
	node.Anchor = ""
	for i, child := range node.Content {
		if child.Alias != nil {
			node.Content[i] = child.Alias
		}
		if err := expand(node.Content[i], budget, depth+1); err != nil {
			return err
		}
	}
	if node.Kind != yaml.MappingNode {
		return nil
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if first, repeated := lines[key.Value]; repeated {
			return AtLine(key.Line, fmt.Errorf("the key %.100q is already defined at line %d", key.Value, first))
		}
		lines[key.Value] = key.Line
	}
	return nil
}

// IsNull reports whether a key has no value.
func IsNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// CheckVersion refuses a format other than the one that this release reads.
func CheckVersion(node *yaml.Node, want int) error {
	number, _ := strconv.ParseFloat(node.Value, 64) // 0 for what is not a number
	if number > float64(want) {
		return AtLine(node.Line, fmt.Errorf("version %.20s is for a newer crib; this one reads version %d", node.Value, want))
	}
	if number != float64(want) {
		return AtLine(node.Line, fmt.Errorf("the version must be %d", want))
	}
	return nil
}
