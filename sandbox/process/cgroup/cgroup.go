// Package cgroup limits and measures containers, where the host gives the sandbox a cgroup v2 subtree.
//
//	/sys/fs/cgroup           the subtree, as the sandbox sees it
//	  crib/                  the node, the server, and what "crib shell" runs
//	  crib-nodes/NAME/       an added node, which sees this as its own /sys/fs/cgroup
//	  PARENT/CONTAINER/      a container, with its limits; the kubelet chooses PARENT
//	    exec-N/              one exec, so that all of it can be killed
//
// Read cgroup.go first. delegate.go gets the subtree from the host.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	Root    = "/sys/fs/cgroup"
	OwnLeaf = "crib" // the cgroup of crib's own processes, below Root

	killTimeout = 5 * time.Second
)

// Group is a cgroup's directory.
type Group string

// Create makes the cgroup at path below Root, with every controller that the sandbox has.
func Create(path string) (Group, error) {
	g := Group(Root)
	for name := range strings.SplitSeq(strings.Trim(filepath.Clean("/"+path), "/"), "/") {
		if err := g.enableControllers(); err != nil {
			return "", err
		}
		g = Group(g.file(name))
		if err := os.Mkdir(string(g), 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	return g, nil
}

// Child makes a cgroup that shares g's limits and counts towards g's usage.
func (g Group) Child(name string) (Group, error) {
	return Group(g.file(name)), os.Mkdir(g.file(name), 0o755)
}

// enableControllers makes all of g's controllers available to its children.
func (g Group) enableControllers() error {
	available := g.read("cgroup.controllers")
	if available == g.read("cgroup.subtree_control") {
		return nil
	}
	return g.write("cgroup.subtree_control", "+"+strings.ReplaceAll(available, " ", " +"))
}

// Kill kills every process in g and below, and waits up to killTimeout until they are gone.
func (g Group) Kill() {
	start := time.Now()
	for g.populated() && time.Since(start) < killTimeout {
		_ = g.write("cgroup.kill", "1")
		time.Sleep(time.Millisecond)
	}
}

// Frozen reports whether g, or a cgroup above it, has been frozen through cgroup.freeze.
func (g Group) Frozen() bool { return g.table("cgroup.events").get("frozen") == 1 }

func (g Group) populated() bool { return g.table("cgroup.events").get("populated") == 1 }

// Remove removes g and all below it. It fails with EBUSY while a process is left.
func (g Group) Remove() error {
	for _, child := range g.children() {
		if err := child.Remove(); err != nil {
			return err
		}
	}
	if err := os.Remove(string(g)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// PIDs lists the processes in g and below.
func (g Group) PIDs() (pids []int) {
	for field := range strings.FieldsSeq(g.read("cgroup.procs")) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	for _, child := range g.children() {
		pids = append(pids, child.PIDs()...)
	}
	return pids
}

func (g Group) children() (children []Group) {
	entries, _ := os.ReadDir(string(g)) // none, if g is gone
	for _, entry := range entries {
		if entry.IsDir() {
			children = append(children, Group(g.file(entry.Name())))
		}
	}
	return children
}

func (g Group) file(name string) string { return filepath.Join(string(g), name) }

// read returns the content of one of g's files, or "" if this kernel or g's controllers lack that file.
func (g Group) read(name string) string {
	data, _ := os.ReadFile(g.file(name))
	return strings.TrimSpace(string(data))
}

func (g Group) write(name, value string) error {
	file, err := os.OpenFile(g.file(name), os.O_WRONLY, 0)
	if err == nil {
		_, err = file.WriteString(value)
		file.Close()
	}
	if err != nil {
		return fmt.Errorf("set %s to %q: %w", g.file(name), value, errors.Unwrap(err))
	}
	return nil
}
