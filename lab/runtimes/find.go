package runtimes

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"crib/internal/cause"
	"crib/internal/lazy"
	"crib/lab/programs"
	"crib/lab/spec"
	"crib/lab/supervise"
	"crib/sandbox/api"
)

// Programs are those of another runtime. They travel in a sandbox's options, and are zero for crib's own runtime.
type Programs struct {
	Name         string // the Spec's Runtime
	Runtime, OCI programs.Program
	Shim         string
}

// Of returns the Programs that Choose has put in a sandbox's options.
func Of(options api.Options) (p Programs) {
	_ = json.Unmarshal(options.OtherRuntime, &p) // there are none for crib's own
	return p
}

// Exists reports whether there is another runtime.
func (p Programs) Exists() bool { return p.Name != "" }

// String is as in "containerd 2.1.4 with runc 1.3.0", or "" for crib's own runtime.
func (p Programs) String() string {
	if !p.Exists() {
		return ""
	}
	return fmt.Sprint(spec.Containerd, " ", p.Runtime.Version, " with ", filepath.Base(p.OCI.Path), " ", p.OCI.Version)
}

// Refuse returns the error for something that takes crib's own runtime, or nil if that is the sandbox's.
func (p Programs) Refuse(what string) error {
	if !p.Exists() {
		return nil
	}
	return cause.WrongState.Errorf("%s works only on crib's own runtime, and not on %s", what, spec.Containerd)
}

// Choose finds the programs of a Spec's Runtime, and puts them in the options that start a sandbox.
func Choose(name string, options *api.Options) error {
	if options.OtherRuntime = nil; name == "" {
		return nil
	}
	p, err := findContainerd(name)
	if err != nil {
		return fmt.Errorf("--runtime %s: %w", name, err)
	}
	options.OtherRuntime, err = json.Marshal(p)
	return err
}

// lookPath looks in some folders first, then on PATH, and then where distributions keep root's programs.
func lookPath(name string, first ...string) (string, error) {
	for _, dir := range append(first, filepath.SplitList(os.Getenv("PATH")+supervise.Sbin)...) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not on PATH", name)
}

var versionInText = lazy.Regexp(`\sv?(\d+\.\d+(\.\d+)?)`)

// inspect refuses a program that is older than a release.
func inspect(path string, oldest programs.Version) (programs.Program, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, path, "--version").CombinedOutput()
	first, _, _ := strings.Cut(string(output), "\n")
	match := versionInText().FindStringSubmatch(first)
	switch {
	case err != nil:
		return programs.Program{}, fmt.Errorf("%s --version: %w: %.200q", path, err, first)
	case match == nil:
		return programs.Program{}, fmt.Errorf("%s --version names no release: %.200q", path, first)
	}
	found := programs.ParseVersion(match[1])
	if slices.Compare([]int{found.Major, found.Minor}, []int{oldest.Major, oldest.Minor}) < 0 {
		return programs.Program{}, fmt.Errorf("%s is %s, which is too old", path, found)
	}
	return programs.Program{Path: path, Version: found}, nil
}
