package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"crib/internal/usertext"
	"crib/internal/yamlfile"
	"crib/lab/programs"
)

// fileVersion is that of a config file's format. Keys may be added within a version, but never changed.
const fileVersion = 1

// NodeKey is the key under which a file has the options of the group Node.
const NodeKey = "node"

// DefaultPath returns the file that a sandbox reads without --config, or "" for a user with no home.
func DefaultPath(sandbox string) string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "crib", sandbox+".yaml")
}

// LoadDefault reads a sandbox's default file, which need not exist.
func LoadDefault(sandbox string) (*Spec, error) {
	path := DefaultPath(sandbox)
	if _, err := os.Lstat(path); err != nil {
		return new(Spec), nil //nolint:nilerr // there is no file
	}
	return Load(path)
}

// Load reads and checks a config file of up to 1 MiB. docs/config.md describes it.
func Load(path string) (*Spec, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &Spec{File: path}
	text, err := usertext.ReadFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err // the path is given below
	}
	if err == nil {
		err = s.parse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("config file %s: %w", path, err)
	}
	return s, nil
}

// Mistake returns an error for an option in a file, whose fault shows only once its value is used.
func (s *Spec) Mistake(flag string, err error) error {
	o, _ := find(flag)
	err = yamlfile.AtLine(s.Lines[flag], fmt.Errorf("%s: %w", o.Key, err))
	if s.File == "" { // a scenario's path is added by its reader
		return err
	}
	return fmt.Errorf("config file %s: %w", s.File, err)
}

func (s *Spec) parse(text []byte) error {
	document, err := yamlfile.Document(text)
	if errors.Is(err, yamlfile.ErrEmpty) { // all of it may be commented out
		return nil
	} else if err != nil {
		return err
	}
	fields, err := yamlfile.FieldsOf(document, `keys such as "node: {cpus: 4}", with a space after each colon`)
	if err != nil {
		return err
	}
	// The version comes first, since a newer file may have keys that are unknown here.
	if version := fields.Find("version"); version != nil {
		if err := checkVersion(version); err != nil {
			return err
		}
	}
	keys := s.keys(func(o Option) bool { return o.Example != "" })
	keys["version"] = func(*yaml.Node) error { return nil }
	err = keys.Read(fields)
	s.NoteLines(fields)
	return err
}

func checkVersion(node *yaml.Node) error {
	if programs.CheckRelease(node.Value) == nil { // the flag is --version, so this is an easy mistake
		return yamlfile.AtLine(node.Line, fmt.Errorf(
			`"version" is that of the file's format, %d; for a release, write "kubernetes: %s"`, fileVersion, node.Value))
	}
	return yamlfile.CheckVersion(node, fileVersion)
}

// ScenarioKeys returns the readers of the options that a scenario or a lesson may have. NoteLines must follow them.
func (s *Spec) ScenarioKeys() yamlfile.Keys {
	return s.keys(func(o Option) bool { return o.InScenario != "" })
}

func (s *Spec) keys(has func(Option) bool) yamlfile.Keys {
	top := yamlfile.Keys{NodeKey: s.readShape}
	for _, o := range Table {
		if has(o) && o.Group != Node {
			top[o.Key] = o.value(s).read
		}
	}
	top["nodes"] = s.readNodes
	return top
}

// NoteLines notes where a file has each option. A Reader cannot, since it sees a value and not its key.
func (s *Spec) NoteLines(fields yamlfile.Fields) {
	for _, o := range Table {
		if o.Example != "" && len(o.Values(s)) > 0 {
			s.note(o.Flag, fields.Line(o.TopKey()))
		}
	}
}

// pathInFile starts a relative path at the file's folder. No shell has seen the text, so it expands a leading ~ too.
func (s *Spec) pathInFile(text string) (string, error) {
	switch {
	case text == "~" || strings.HasPrefix(text, "~/"):
		home, err := os.UserHomeDir()
		return filepath.Join(home, text[1:]), err
	case text == "" || filepath.IsAbs(text):
		return notEmpty(text)
	}
	return filepath.Join(filepath.Dir(s.File), text), nil
}
