package calls

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestParseRequest(t *testing.T) {
	for line, want := range map[string]Request{
		"PATCH /api/v1/namespaces/default/pods/web/status":                {"patch pods/status", "default", "web"},
		"DELETE /api/v1/namespaces/pods/pods/pods":                        {"delete pods", "pods", "pods"},
		"POST /api/v1/namespaces/default/pods":                            {"create pods", "default", ""},
		"GET /api/v1/pods?fieldSelector=spec.nodeName%3Dcrib":             {"list pods", "", ""},
		"GET /api/v1/nodes?watch=true":                                    {"watch nodes", "", ""},
		"GET /api/v1/namespaces/default":                                  {"get namespaces", "", "default"},
		"PUT /apis/coordination.k8s.io/v1/namespaces/leases/leases/crib":  {"update leases", "leases", "crib"},
		"POST /api/v1/namespaces/default/serviceaccounts/default/token?a": {"create serviceaccounts/token", "default", "default"},
		"GET /apis/resource.k8s.io/v1":                                    {"get /apis/resource.k8s.io/v1", "", ""},
		"GET /":                                                           {"get /", "", ""},
	} {
		method, target, _ := strings.Cut(line, " ")
		if got := ParseRequest(httptest.NewRequestWithContext(t.Context(), method, target, nil)); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestAStarMatchesOnlyRequests(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"* pods/status", "patch pods/status"}: true, {"patch *", "patch pods/status"}: true, {"* *", "get /healthz"}: true,
		{"* pods", "patch pods/status"}: false, {"get *", "list pods"}: false, {"* *", "Status"}: false,
		{"Status", "Status"}: true, {"Status", "get pods"}: false,
	} {
		if Matches(pair[0], pair[1]) != want {
			t.Errorf("%q: want %t", pair, want)
		}
	}
}
