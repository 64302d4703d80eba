package scenario

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	strict "sigs.k8s.io/json"

	"crib/internal/yamlfile"
)

// readObjects takes an object, a list of them, or a string of YAML.
func (s *Step) readObjects(node *yaml.Node) (err error) {
	switch node.Kind {
	case yaml.ScalarNode:
		err = s.readText(node)
	case yaml.SequenceNode:
		err = yamlfile.Each("objects", s.readObject)(node)
	default:
		err = s.readObject(node)
	}
	if err == nil && len(s.Objects) == 0 {
		return errors.New("there is no object to apply")
	}
	return err
}

func (s *Step) readText(node *yaml.Node) error {
	// Blank lines in front make the text's lines count as the file's. A block's text starts below its "|".
	above := node.Line - 1
	if node.Style&yaml.LiteralStyle != 0 {
		above++
	}
	return s.readDocuments([]byte(strings.Repeat("\n", above) + node.Value))
}

func (s *Step) readDocuments(text []byte) error {
	documents, err := yamlfile.Documents(text)
	if err != nil {
		return err
	}
	for _, document := range documents {
		if err := s.readObject(document); err != nil {
			return yamlfile.AtLine(document.Line, err)
		}
	}
	return nil
}

func (s *Step) readObject(node *yaml.Node) (err error) {
	fields, err := yamlfile.FieldsOf(node, `a Kubernetes object; for a file, use "apply: {file: PATH}"`)
	if err != nil {
		return err
	}
	if kind, items := fields.Find("kind"), fields.Find("items"); kind != nil && kind.Value == "List" && items != nil {
		return yamlfile.Each("objects", s.readObject)(items)
	}
	var object Object
	object.JSON, err = yamlfile.JSON(node)
	if err != nil {
		return err
	}
	if err := strict.UnmarshalCaseSensitivePreserveInts(object.JSON, &object.Header); err != nil {
		return err
	}
	if object.APIVersion == "" || object.Kind == "" || object.Metadata.Name == "" {
		return errors.New("an object needs apiVersion, kind and metadata.name")
	}
	s.Objects = append(s.Objects, object)
	return nil
}

// checkStatic does for static pods what an API server does for others. The kubelet skips a misspelt key in silence.
func (s *Step) checkStatic() error {
	if !s.Static {
		return nil
	}
	for _, object := range s.Objects {
		if err := checkPod(object.JSON); err != nil {
			return fmt.Errorf("%.100s/%.100s cannot be a static pod: %w", object.Kind, object.Metadata.Name, err)
		}
	}
	return nil
}

func checkPod(manifest json.RawMessage) error {
	var pod core.Pod
	unknown, err := strict.UnmarshalStrict(manifest, &pod)
	switch {
	case pod.APIVersion != "v1" || pod.Kind != "Pod":
		return errors.New("that takes apiVersion v1 and kind Pod")
	case err != nil:
		return err
	case len(unknown) > 0:
		return unknown[0]
	case len(validation.IsDNS1123Subdomain(pod.Name)) > 0 || len(validation.IsDNS1123Label(pod.Namespace+"x")) > 0:
		return errors.New("a name has only small letters, digits and hyphens")
	}
	return nil
}
