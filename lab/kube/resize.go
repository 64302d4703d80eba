package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// Without cgroups, the kubelet dereferences a nil pod cgroup when a pod is
// resized in place, and again after each restart. From 1.35 no feature gate
// turns resizing off, so admission has to.
var noResize = []struct{ resource, manifest string }{
	{"validatingadmissionpolicies", `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: crib-no-resize}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/resize]}]
  validations:
  - expression: "false"
    message: this sandbox has no cgroup, and resizing a pod in place would crash its kubelet; "crib status" says how to get one
`},
	{"validatingadmissionpolicybindings", `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: crib-no-resize}
spec: {policyName: crib-no-resize, validationActions: [Deny]}
`},
}

// guardResize adds the policy, or removes it from a cluster that has gained a cgroup since its last start.
func (c *cluster) guardResize(ctx context.Context) error {
	for _, object := range noResize {
		method, body := http.MethodPatch, object.manifest
		if c.node.Cgroup.Exists() {
			method, body = http.MethodDelete, ""
		}
		_, err := c.admin.do(ctx, method, "/apis/admissionregistration.k8s.io/v1/"+object.resource+"/crib-no-resize", body)
		if err != nil && (body != "" || !errors.Is(err, errAbsent)) {
			return fmt.Errorf("set the policy on resizing pods: %w", err)
		}
	}
	return nil
}
