package spec

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestNodesInAFile(t *testing.T) {
	for text, want := range map[string]string{
		"nodes: 1":                  "0 null",
		"node: {cpus: 2}\nnodes: 2": `2 [{"name":"crib-2","shape":{"cpus":2}}]`,
		"nodes: {crib: {cpus: 3}, old: {kubernetes: 1.34, runtime: crib, bin-dir: bin}}": `3 [{"name":"old","shape":{},"kubernetes":"1.34","binDir":"/etc/bin","runtime":""}]`,
		"nodes: 0":                         "want a whole number",
		"nodes: 26":                        "want 1 to 25 nodes",
		"nodes: [a, b]":                    "a number, or nodes such as",
		"nodes: {Big: {}}":                 `node name "Big" is not valid`,
		"nodes: {big: {cpu: 2}}":           "did you mean cpus?",
		"nodes: {big: {cpus: 1, numa: 2}}": "more NUMA nodes than",
		"node: {cpus: 2}\nnodes: {crib: {numa: 1}}": "has a shape already",
	} {
		s := &Spec{File: "/etc/crib.yaml"}
		err := s.parse([]byte(text))
		added, _ := json.Marshal(s.AddedNodes())
		got := fmt.Sprint(s.Node.CPUs, " ", string(added))
		if err != nil {
			got = err.Error()
		} else if again := s.Store(Cluster).Spec(); len(Compare(s, again, Cluster)) > 0 {
			t.Errorf("%q is %+v once it has been stored", text, again.Nodes)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
