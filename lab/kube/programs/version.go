package programs

import (
	"fmt"
	"regexp"
	"strconv"
)

// The minor releases of Kubernetes 1 that crib knows how to configure.
const (
	oldestMinor = 34
	newestMinor = 37
)

// etcdFor maps each supported minor release of Kubernetes to the etcd that its kubeadm installs.
var etcdFor = map[int]Version{
	34: {3, 6, 5},
	35: {3, 6, 6},
	36: {3, 6, 8},
	37: {3, 7, 0},
}

// Version is a release of Kubernetes or of etcd. It is zero for a build that
// reports no version, such as a developer's own.
type Version struct{ Major, Minor, Patch int }

// String returns the form "1.35.2".
func (v Version) String() string {
	return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch)
}

// Supported reports whether v is a Kubernetes from 1.34 to 1.37.
func (v Version) Supported() bool {
	return v.Major == 1 && oldestMinor <= v.Minor && v.Minor <= newestMinor
}

func (v Version) tag() string { return "v" + v.String() }

// A constraint is the set of acceptable releases: exactly one, or every patch
// of a minor release. The zero constraint allows all.
type constraint struct {
	Version
	exact bool
}

var constraintPattern = regexp.MustCompile(`^v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?$`)

func parseConstraint(text string) (constraint, error) {
	match := constraintPattern.FindStringSubmatch(text)
	if match == nil {
		return constraint{}, fmt.Errorf("%q is not a Kubernetes version such as 1.35 or 1.35.2", text)
	}
	c := constraint{versionOf(match), match[3] != ""}
	if !c.Supported() {
		return constraint{}, unsupported("Kubernetes " + text)
	}
	return c, nil
}

// CheckRelease refuses what is not a supported release, such as 1.35 or 1.35.2.
func CheckRelease(text string) error {
	_, err := parseConstraint(text)
	return err
}

func (c constraint) allows(v Version) bool {
	if c.exact {
		return v == c.Version
	}
	return c == constraint{} || v.Major == c.Major && v.Minor == c.Minor
}

// versionOf converts a regexp match with three groups of digits. An empty group is 0.
func versionOf(match []string) Version {
	var v Version
	v.Major, _ = strconv.Atoi(match[1])
	v.Minor, _ = strconv.Atoi(match[2])
	v.Patch, _ = strconv.Atoi(match[3])
	return v
}

func unsupported(what string) error {
	return fmt.Errorf("%s is not supported: crib runs 1.%d to 1.%d", what, oldestMinor, newestMinor)
}
