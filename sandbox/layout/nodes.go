package layout

import (
	"fmt"
	"os"
	"path/filepath"
)

// nodesDir is in both folders of a sandbox. Each added node has two folders of the same kind in there.
const nodesDir = "nodes"

// First returns the layout of the node that the sandbox starts with.
func (l Layout) First() Layout {
	if l.Node != "" {
		l.Node, l.Run, l.Data = "", filepath.Dir(filepath.Dir(l.Run)), filepath.Dir(filepath.Dir(l.Data))
	}
	return l
}

// Added returns the layout of an added node, which need not exist.
func (l Layout) Added(name string) Layout {
	l = l.First()
	l.Node, l.Run, l.Data = name, filepath.Join(l.Run, nodesDir, name), filepath.Join(l.Nodes(), name)
	return l
}

// Nodes is the folder with the data of every added node.
func (l Layout) Nodes() string { return filepath.Join(l.First().Data, nodesDir) }

// AllAdded returns the added nodes that have a data folder, whether or not they run.
func (l Layout) AllAdded() (all []Layout) {
	entries, _ := os.ReadDir(l.Nodes()) // most sandboxes have no such folder
	for _, entry := range entries {
		if entry.IsDir() {
			all = append(all, l.Added(entry.Name()))
		}
	}
	return all
}

// CheckSockets refuses a layout whose sockets could not be opened.
func (l Layout) CheckSockets() error {
	if len(l.NodeSocket()) > maxSocketPath {
		return fmt.Errorf("socket path %s is longer than the kernel's limit of %d bytes; "+
			"use a shorter XDG_RUNTIME_DIR or --name", l.NodeSocket(), maxSocketPath)
	}
	return nil
}
