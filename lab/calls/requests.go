package calls

import (
	"net/http"
	"slices"
	"strings"
)

// A kubelet's request to the API server counts as a call too. Its method is a verb and a resource as RBAC names them,
// such as "patch pods/status". A fault rule may have a star for either.
var (
	verbs     = []string{"*", "get", "list", "watch", "create", "update", "patch", "delete"}
	resources = []string{
		"*", "pods", "pods/status", "nodes", "nodes/status", "leases", "events", "services", "runtimeclasses",
		"configmaps", "secrets", "serviceaccounts", "serviceaccounts/token",
		"persistentvolumeclaims", "persistentvolumeclaims/status", "persistentvolumes", "volumeattachments",
		"csidrivers", "csinodes", "resourceclaims", "resourceslices", "tokenreviews", "subjectaccessreviews",
		"certificatesigningrequests", "clustertrustbundles", "podcertificaterequests",
	}
)

func requestNames() (names []string) {
	for _, resource := range resources {
		for _, verb := range verbs {
			names = append(names, verb+" "+resource)
		}
	}
	return names
}

// IsRequest reports whether the method is the API server's.
func IsRequest(name string) bool { return strings.Contains(name, " ") }

// Matches reports whether a rule's method stands for that of a call.
func Matches(ofRule, ofCall string) bool {
	ruleVerb, ruleResource, _ := strings.Cut(ofRule, " ")
	verb, resource, isRequest := strings.Cut(ofCall, " ")
	return ofRule == ofCall ||
		isRequest && (ruleVerb == "*" || ruleVerb == verb) && (ruleResource == "*" || ruleResource == resource)
}

func requestRow(name string) (row Method) {
	verb, resource, _ := strings.Cut(name, " ")
	if slices.Contains([]string{"get", "list", "watch"}, verb) {
		row.Effect = Query
	}
	isOfOne := !slices.Contains([]string{"list", "watch", "create"}, verb)
	if isOfOne && (resource == "*" || strings.HasPrefix(resource, "pods")) {
		row.Subject = Pod
	}
	return row
}

// Request is what the line of an HTTP request says to the API server.
type Request struct{ Method, Namespace, Name string }

// ParseRequest reads paths such as /api/v1/namespaces/default/pods/web/status and /apis/storage.k8s.io/v1/csinodes.
// One that is about no resource, such as /healthz, stands in that one's place.
func ParseRequest(r *http.Request) (request Request) {
	verb := map[string]string{http.MethodPost: "create", http.MethodPut: "update"}[r.Method]
	if verb == "" {
		verb = strings.ToLower(r.Method)
	}
	parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	prefix := map[string]int{"api": 2, "apis": 3}[parts[0]]
	if prefix == 0 || len(parts) <= prefix {
		return Request{Method: verb + " " + r.URL.Path}
	}
	if parts = parts[prefix:]; parts[0] == "namespaces" && len(parts) > 2 {
		request.Namespace, parts = parts[1], parts[2:]
	}
	switch {
	case len(parts) > 1:
		request.Name = parts[1]
		parts = slices.Delete(parts, 1, 2)
	case verb == "get" && r.URL.Query().Get("watch") == "true":
		verb = "watch"
	case verb == "get":
		verb = "list"
	}
	request.Method = verb + " " + strings.Join(parts, "/")
	return request
}
