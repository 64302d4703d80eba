package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crib/lab/scenario"
)

// test is one file given to "crib test", and what has become of it.
type test struct {
	scenario *scenario.Scenario // nil if the file could not be parsed
	mistake  error              // why it cannot run
	result   scenario.Result
	evidence scenario.Evidence // of the first run that had the result's verdict
}

// loadTests reads every file, so that the user hears of all mistakes at once.
func loadTests(args []string, control bool) (tests []*test) {
	seen := map[string]bool{}
	for _, arg := range args {
		paths, err := scenarioFiles(arg)
		if err != nil {
			tests = append(tests, &test{mistake: err, result: scenario.Result{File: arg}})
		}
		for _, path := range paths {
			if !seen[filepath.Clean(path)] {
				tests = append(tests, loadTest(path, control))
			}
			seen[filepath.Clean(path)] = true
		}
	}
	return withoutManifests(tests, args)
}

// withoutManifests drops the files of a folder that are no scenarios, but are what one applies.
func withoutManifests(tests []*test, args []string) []*test {
	isManifest := map[string]bool{}
	for _, t := range tests {
		if t.scenario != nil {
			for _, path := range t.scenario.Applied {
				isManifest[filepath.Clean(path)] = true
			}
		}
	}
	return slices.DeleteFunc(tests, func(t *test) bool {
		return isManifest[filepath.Clean(t.result.File)] && !slices.Contains(args, t.result.File)
	})
}

func loadTest(path string, control bool) *test {
	t := &test{result: scenario.Result{File: path, Control: control}}
	t.scenario, t.mistake = scenario.Load(path)
	if t.mistake != nil {
		return t
	}
	t.result.Title, t.result.Link = t.scenario.Title, t.scenario.Link
	if control && !t.scenario.HasControl() {
		t.mistake = errors.New(`--control: no step has "trigger: true", so there is nothing to leave out`)
	}
	return t
}

// scenarioFiles returns arg itself, or the YAML files under it if it is a folder. Editors and macOS
// leave hidden files with the same endings, so it skips those.
func scenarioFiles(arg string) (paths []string, _ error) {
	info, err := os.Stat(arg)
	if err != nil || !info.IsDir() {
		return []string{arg}, nil //nolint:nilerr // reading the file gives the same error
	}
	err = fs.WalkDir(os.DirFS(arg), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := path != "." && strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && isYAML(path):
			paths = append(paths, filepath.Join(arg, path))
		}
		return nil
	})
	if err == nil && len(paths) == 0 {
		return nil, errors.New("the folder has no .yaml or .yml file")
	}
	return paths, err
}

func isYAML(path string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
}

// checkOutput finds out now, and not after the runs, that a file cannot be written. It changes nothing.
func checkOutput(flag, path string) error {
	if isYAML(path) { // as in "crib test --junit a.yaml b.yaml"
		return fmt.Errorf("%s takes the file to write, and %s looks like a scenario", flag, path)
	}
	_, err := os.Lstat(path)
	isNew := errors.Is(err, fs.ErrNotExist)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	file.Close()
	if isNew {
		return os.Remove(path)
	}
	return nil
}
