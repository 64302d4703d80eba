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

// etcdFor gives each supported minor an etcd that its kubeadm installs.
var etcdFor = map[int]Version{
	34: {3, 6, 5},
	35: {3, 6, 6},
	36: {3, 6, 8},
	37: {3, 7, 0},
}

// Version is a release of Kubernetes or of etcd. It is zero when a build does
// not say, as a developer's own may not.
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

// wish is the releases that will do: one, or every patch of a minor. The zero
// wish allows all.
type wish struct {
	Version
	exact bool
}

var wishPattern = regexp.MustCompile(`^v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?$`)

func parseWish(text string) (wish, error) {
	match := wishPattern.FindStringSubmatch(text)
	if match == nil {
		return wish{}, fmt.Errorf("%q is not a Kubernetes version such as 1.35 or 1.35.2", text)
	}
	w := wish{versionOf(match), match[3] != ""}
	if !w.Supported() {
		return wish{}, unsupported("Kubernetes " + text)
	}
	return w, nil
}

func (w wish) allows(v Version) bool {
	if w.exact {
		return v == w.Version
	}
	return w == wish{} || v.Major == w.Major && v.Minor == w.Minor
}

// versionOf converts a match with three groups of digits. An empty one is 0.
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
