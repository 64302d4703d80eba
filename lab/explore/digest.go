package explore

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crib/lab/invariant"
	"crib/lab/programs"
)

// digests returns the value of Trial.Search, and then those that the same search had before there were invariants of
// probes, of nodes, and of drivers. For stored journals to match, it must go on leaving out a version's suffix, such as
// -alpha.1, and add nothing for a scenario that has no other files.
func (o Options) digests() ([]string, error) {
	release := o.Versions.Kubelet // a path, for a build that reports no version
	parts := []string{strings.TrimSuffix(release, programs.ParseVersion(release).Suffix), o.Versions.Runtime}
	for _, path := range slices.Concat(o.Scenario.Images, o.Scenario.Applied) {
		sum, err := sumOf(path)
		if err != nil {
			return nil, err
		}
		parts = append(parts, sum)
	}
	tested := strings.Join(parts, "")
	digest := func(invariants []string) string {
		return fmt.Sprintf("%016x", hash(fmt.Sprint(o.Scenario.Source, slices.Sorted(slices.Values(invariants)), tested)))
	}
	digests, names := []string{digest(o.Invariants)}, slices.Clone(o.Invariants)
	for _, isLater := range []func(invariant.Invariant) bool{
		func(i invariant.Invariant) bool { return i.Name == invariant.Probes },
		func(i invariant.Invariant) bool { return i.OfNodes },
		func(i invariant.Invariant) bool { return i.OfDrivers },
	} {
		names = slices.DeleteFunc(names, func(name string) bool {
			return slices.ContainsFunc(invariant.All, func(i invariant.Invariant) bool { return i.Name == name && isLater(i) })
		})
		digests = append(digests, digest(names))
	}
	return digests, nil
}

// sumOf takes a file, or an OCI layout, whose index has the digests of all the rest.
func sumOf(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "index.json")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}
