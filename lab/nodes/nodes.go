// Package nodes names the nodes of a sandbox.
package nodes

import (
	"cmp"
	"strings"

	"crib/internal/cause"
	"crib/internal/usertext"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// First stands for the first node, whatever its name.
const First = "crib"

// Name returns the name of a Node object. It depends only on the sandbox, not on the machine.
func Name(config api.Config) string { return cmp.Or(config.Options.Hostname, nameOf(config.Layout)) }

func nameOf(l layout.Layout) string {
	if l.Name == layout.DefaultName {
		return First
	}
	return "crib-" + strings.Trim(strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(l.Name)), "-")
}

// IsFirst reports whether a name stands for the sandbox's first node.
func IsFirst(l layout.Layout, name string) bool { return name == First || name == nameOf(l) }

// Find returns the layout of the node that a user has named, or l for no name.
func Find(l layout.Layout, name string) (layout.Layout, error) {
	switch {
	case name == "":
		return l, nil
	case IsFirst(l, name):
		return l.First(), nil
	}
	if err := usertext.CheckName("node", name, append([]string{First}, Added(l)...)); err != nil {
		return l, cause.NotFound.Wrap(err)
	}
	return l.Added(name), nil
}

// Added returns the names of all nodes but the first.
func Added(l layout.Layout) (names []string) {
	for _, node := range l.AllAdded() {
		names = append(names, node.Node)
	}
	return names
}
