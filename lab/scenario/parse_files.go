package scenario

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"crib/internal/usertext"
	"crib/internal/yamlfile"
)

// The keys whose values are paths, relative to the scenario.
const (
	ImagesKey = "images"
	FileKey   = "file"
)

// maxManifests bounds the files of one folder.
const maxManifests = 1000

func (s *Scenario) resolve(path string) (string, error) {
	if path == "" {
		return "", errors.New("the path is empty")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(s.Path), path)
	}
	_, err := os.Stat(path)
	return path, err
}

func (s *Scenario) readImage(node *yaml.Node) error {
	var path string
	if err := yamlfile.Scalar(&path, s.resolve)(node); err != nil {
		return err
	}
	s.Images = append(s.Images, path)
	return nil
}

// readApply takes "file: PATH", or else the objects themselves.
func (s *Scenario) readApply(step *Step) yamlfile.Reader {
	return func(node *yaml.Node) error {
		fields, _ := yamlfile.FieldsOf(node, "") // there are none unless node is a mapping
		if fields.Find(FileKey) == nil || fields.Find("kind") != nil {
			return step.readObjects(node)
		}
		var path string
		if err := (yamlfile.Keys{FileKey: yamlfile.Scalar(&path, s.resolve)}).Read(fields); err != nil {
			return err
		}
		files, err := manifestsIn(path)
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := step.readFile(file); err != nil {
				return fmt.Errorf("%s: %v", file, err) //nolint:errorlint // its line is not one of the scenario's
			}
		}
		if s.Applied = append(s.Applied, files...); len(step.Objects) == 0 {
			return fmt.Errorf("%s has no object to apply", path)
		}
		return nil
	}
}

// manifestsIn returns a file itself, or those in a folder, by name. Like kubectl, it leaves the folders below alone.
func manifestsIn(path string) (files []string, _ error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name())))
		if isManifest && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if len(files) > maxManifests {
		return nil, fmt.Errorf("%s has more than %d manifests", path, maxManifests)
	}
	return files, err
}

func (s *Step) readFile(path string) error {
	text, err := usertext.ReadFile(path)
	if err != nil {
		return err
	}
	return s.readDocuments(text)
}
