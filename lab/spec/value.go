package spec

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

	"crib/images"
	"crib/internal/usertext"
	"crib/internal/yamlfile"
	"crib/lab/programs"
)

// value is one field of one Spec, with the ways to read and to write it. Each function below makes one kind.
type value struct {
	set   func(text string) error // from the command line
	read  yamlfile.Reader         // from a file
	texts func() []string         // the inverse of set; none for a zero value
	form  Form

	field   any // the pointer, for inherit
	inherit func(from value)
}

// Form describes a value to a flag parser and to an editor.
type Form struct {
	FlagType string   // as package pflag names them
	Types    []string // as JSON Schema does
	Choices  []string
	Elements *Form // of an array or an object
}

const repeatable = "stringArray"

// fieldValue is the start of every kind.
func fieldValue[T any](field *T, form Form) value {
	return value{form: form, field: field, inherit: func(from value) { *field = *from.field.(*T) }}
}

func scalar[T comparable](field *T, parse func(string) (T, error), types ...string) value {
	v := fieldValue(field, Form{FlagType: "string", Types: types})
	v.read = yamlfile.Scalar(field, parse)
	v.set = func(text string) (err error) {
		*field, err = parse(text)
		return err
	}
	v.texts = func() []string {
		if *field == *new(T) {
			return nil
		}
		return []string{fmt.Sprint(*field)}
	}
	return v
}

// clearable is a scalar whose flag may be empty, to undo a config file's value.
func clearable[T comparable](field *T, parse func(string) (T, error)) value {
	v := scalar(field, func(text string) (none T, _ error) {
		if text == "" {
			return none, nil
		}
		return parse(text)
	}, "string")
	v.read = yamlfile.Scalar(field, parse)
	return v
}

func toggle(field *bool) value {
	v := scalar(field, strconv.ParseBool, "boolean")
	v.read, v.form.FlagType = yamlfile.Bool(field), "bool"
	return v
}

func duration(field *time.Duration) value {
	v := scalar(field, time.ParseDuration, "string")
	v.form.FlagType = "duration"
	return v
}

// release is checked early only in a file, to give its line. programs.Find checks it in any case.
func release(field *string) value {
	v := scalar(field, asIs, "string")
	v.read = yamlfile.Scalar(field, func(text string) (string, error) { return text, programs.CheckRelease(text) })
	return v
}

func (s *Spec) path(field *string, parseFlag func(string) (string, error)) value {
	v := scalar(field, parseFlag, "string")
	v.read = yamlfile.Scalar(field, s.pathInFile)
	return v
}

func patch(field *json.RawMessage) value {
	v := fieldValue(field, Form{Types: []string{"object"}})
	v.set = func(text string) error { return json.Unmarshal([]byte(text), field) }
	v.read = func(node *yaml.Node) (err error) {
		if node.Kind != yaml.MappingNode {
			return errors.New("expected settings such as {maxPods: 20}")
		}
		*field, err = yamlfile.JSON(node)
		return err
	}
	v.texts = func() []string {
		if *field == nil {
			return nil
		}
		return []string{string(*field)}
	}
	return v
}

// list is a flag that adds items each time that it is given. Its caller says how a file has them.
func list[T any](field *[]T, parse func(string) ([]T, error)) value {
	v := fieldValue(field, Form{FlagType: repeatable})
	v.inherit = func(from value) { *field = slices.Concat(*from.field.(*[]T), *field) }
	v.set = func(text string) error {
		items, err := parse(text)
		*field = append(*field, items...)
		return err
	}
	v.texts = func() (texts []string) {
		for _, item := range *field {
			texts = append(texts, fmt.Sprint(item))
		}
		return texts
	}
	return v
}

// one is for a list whose flag has one item each time.
func one[T any](parse func(string) (T, error)) func(string) ([]T, error) {
	return func(text string) ([]T, error) {
		item, err := parse(text)
		return []T{item}, err
	}
}

// mirrors is, in a file, one HOST=URL or a list of them.
func mirrors(field *[]string) value {
	v := list(field, one(func(text string) (string, error) {
		_, err := images.ParseMirror(text)
		return text, err
	}))
	readOne := func(item *yaml.Node) error {
		if item.Kind != yaml.ScalarNode {
			return errors.New("expected HOST=URL, as in docker.io=https://mirror.example.com")
		}
		return v.set(item.Value)
	}
	v.read = func(node *yaml.Node) error {
		if node.Kind == yaml.SequenceNode {
			return yamlfile.Each("mirrors", readOne)(node)
		}
		return readOne(node)
	}
	return v
}

// choice is one of a few names.
func choice[T ~string](field *T, noun string, values ...T) value {
	var names []string
	for _, v := range values {
		names = append(names, string(v))
	}
	v := scalar(field, func(text string) (T, error) { return T(text), usertext.CheckName(noun, text, names) }, "string")
	v.form.Choices = names
	return v
}

// choices is a set of names, which it keeps sorted. A flag may have several, with commas between.
func choices(field *[]string, noun string, names ...string) value {
	add := func(name string) error {
		*field = slices.Compact(slices.Sorted(slices.Values(append(*field, name))))
		return usertext.CheckName(noun, name, names)
	}
	v := list(field, nil)
	v.form.Types, v.form.Elements = []string{"array"}, &Form{Choices: names}
	v.set = func(text string) (err error) {
		for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			err = cmp.Or(err, add(name))
		}
		return err
	}
	v.read = yamlfile.Each(noun+"s", func(item *yaml.Node) error { return add(item.Value) })
	return v
}

// counts says how many there are of each thing. The other arguments are for messages.
func counts[K cmp.Ordered](field *map[K]int, parseKey func(string) (K, error), noun, key string, count int) value {
	add := func(keyText string, count int) error {
		key, err := parseKey(keyText)
		if err != nil {
			return err
		}
		if _, repeated := (*field)[key]; repeated {
			return fmt.Errorf("%v is given twice", key)
		}
		if *field == nil {
			*field = map[K]int{}
		}
		(*field)[key] = count
		return nil
	}
	v := fieldValue(field, Form{
		FlagType: repeatable, Types: []string{"object"}, Elements: &Form{Types: []string{"integer"}},
	})
	v.set = func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			keyText, countText, _ := strings.Cut(item, "=")
			n, err := strconv.Atoi(countText)
			if err != nil {
				return fmt.Errorf("want %s and a count, as in %s=%d", noun, key, count)
			}
			if err := add(keyText, n); err != nil {
				return err
			}
		}
		return nil
	}
	v.read = yamlfile.Map(fmt.Sprintf("counts such as {%s: %d}", key, count), func(key string, node *yaml.Node) error {
		n, err := strconv.Atoi(node.Value)
		if err != nil {
			return errors.New("want a whole number")
		}
		return add(key, n)
	})
	v.texts = func() (texts []string) {
		for _, key := range slices.Sorted(maps.Keys(*field)) {
			texts = append(texts, fmt.Sprintf("%v=%d", key, (*field)[key]))
		}
		return texts
	}
	return v
}
