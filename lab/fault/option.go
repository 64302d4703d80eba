package fault

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"crib/internal/lazy"
	"crib/internal/usertext"
	"crib/lab/calls"
)

// Type is the form of an option's value.
type Type int

const (
	Text    Type = iota
	Boolean      // the flag takes no value
	Integer
	Number
	Size   // a number of bytes, or text such as 64KiB
	Filter // in jq
)

// JSONTypes returns the values that JSON Schema's "type" has for t.
func (t Type) JSONTypes() []string {
	switch t {
	case Boolean:
		return []string{"boolean"}
	case Integer:
		return []string{"integer"}
	case Number:
		return []string{"number"}
	case Size:
		return []string{"integer", "string"}
	}
	return []string{"string"}
}

// Option is both a flag of "crib fault add" and a key of the file.
type Option struct {
	Name, Usage string
	Type        Type
	Choices     []string // all valid values, if they are few
	flag        string   // if that is not the Name
	noun        string   // what an error calls one of the Choices
	set         func(r *Rule, value string) error
}

// Flag returns the option's name on the command line.
func (o Option) Flag() string { return cmp.Or(o.flag, o.Name) }

// maxText keeps a message well within what clients accept in gRPC's trailers.
const maxText = 1024

// Set reads the option's value into the rule.
func (o Option) Set(r *Rule, value string) error {
	switch {
	case value == "":
		return errors.New("the value is missing")
	case o.Type == Filter: // it may have many lines, and package jq has its own limit
	case len(value) > maxText:
		return fmt.Errorf("the value is longer than %d bytes", maxText)
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		return errors.New("the value must be one line of text")
	case o.Choices != nil:
		if err := usertext.CheckName(o.noun, value, o.Choices); err != nil {
			return err
		}
	}
	return o.set(r, value)
}

// Keys returns all the keys of a rule in a file: "method", which it must have, and then Options.
func Keys() []Option {
	method := Option{
		Name: "method", Choices: calls.Names(), noun: "method",
		Usage: "the method of the CRI or of a plugin, or a verb and a resource of the API server",
		set: func(r *Rule, name string) error {
			r.Method = name
			return nil
		},
	}
	return append([]Option{method}, Options...)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// require returns advice as an error, unless valid.
func require(valid bool, advice string) error {
	if valid {
		return nil
	}
	return errors.New(advice)
}

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	hasComma := strings.Contains(text, ",") // ParseBytes drops commas, so it would read 1,5MB as 15MB
	valid := err == nil && size > 0 && size <= math.MaxInt64 && !hasComma
	return int64(size), require(valid, "use a size above 0, such as 4096, 64KiB or 1.5MB")
}

func checkPattern(pattern string) error {
	if strings.Contains(pattern, ",") || strings.ContainsFunc(pattern, unicode.IsSpace) {
		return errors.New("use one pattern, without commas or spaces, and a rule for each")
	}
	_, err := path.Match(pattern, "")
	return err
}

var validName = lazy.Regexp(`^[A-Za-z][\w.-]{0,62}$`)

// CheckName refuses a rule's name that could be taken for an id or a flag.
func CheckName(name string) error {
	return require(validName().MatchString(name),
		"a fault's name is one word of up to 63 characters that starts with a letter")
}
