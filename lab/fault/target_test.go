package fault

import (
	"testing"

	"crib/lab/trace"
)

func TestImagePatterns(t *testing.T) {
	const digest = "@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	for _, c := range []struct {
		pattern, image string
		want           bool
	}{
		{"nginx", "nginx", true},
		{"nginx", "docker.io/library/nginx:1.27", true},
		{"nginx", "nginx" + digest, true},
		{"nginx:latest", "nginx", true},
		{"nginx:1.*", "docker.io/library/nginx:1.27", true},
		{"docker.io/library/nginx", "nginx:1.27", true},
		{"registry.k8s.io/*", "registry.k8s.io/e2e/agnhost:2", true},
		{"nginx:1.26", "nginx:1.27", false},
		{"nginx:latest", "nginx" + digest, false},
		{"nginx", "example.com/nginx", false},
		{"nginx", "nginx-exporter", false},
		{"*", "", false},
	} {
		scope := trace.Scope{Method: "PullImage", Image: c.image}
		equal(t, c.pattern+" on "+c.image, Rule{Method: "PullImage", Image: c.pattern}.matches(scope), c.want)
	}
}

func TestCallersAndPlugins(t *testing.T) {
	for _, c := range []struct {
		keys  string
		scope trace.Scope
		want  bool
	}{
		{"caller: kubelet", trace.Scope{Caller: trace.Kubelet}, true},
		{"caller: kubelet", trace.Scope{Caller: "crictl"}, false},
		{"caller: kubelet", trace.Scope{Caller: trace.UsersShell}, false},
		{"caller: crictl", trace.Scope{Caller: trace.UsersShell}, true},
		{"caller: crictl", trace.Scope{Caller: trace.Kubelet}, false},
		{"plugin: '*gpu'", trace.Scope{Plugin: "example.com/gpu"}, true},
		{"plugin: example.com/gpu", trace.Scope{Plugin: "example.com/nic"}, false},
	} {
		c.scope.Method = "Allocate"
		equal(t, c.keys+" on "+c.scope.Caller+c.scope.Plugin, readRule(t, "method: Allocate, hold: true, "+c.keys).matches(c.scope), c.want)
	}
}
