package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// noResize is an admission policy, and its binding, that refuses to resize a pod in place.
// Without cgroups, a resize makes the kubelet dereference a nil pod cgroup and crash, and
// crash again after each restart. From 1.35 no feature gate turns resizing off.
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
    message: this sandbox has no cgroup, and resizing a pod in place would crash its kubelet; ` +
		`"crib status" says how to get one
`},
	{"validatingadmissionpolicybindings", `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: crib-no-resize}
spec: {policyName: crib-no-resize, validationActions: [Deny]}
`},
}

// applyResizePolicy applies noResize if the sandbox has no cgroup. Otherwise it deletes
// the policy, which an earlier start without a cgroup may have left.
func (c *cluster) applyResizePolicy(ctx context.Context) error {
	for _, object := range noResize {
		method, body := http.MethodPatch, object.manifest
		if c.node.Cgroup.Exists() {
			method, body = http.MethodDelete, ""
		}
		path := "/apis/admissionregistration.k8s.io/v1/" + object.resource + "/crib-no-resize"
		_, err := c.admin.do(ctx, method, path, body)
		alreadyDeleted := method == http.MethodDelete && errors.Is(err, errNotFound)
		if err != nil && !alreadyDeleted {
			return fmt.Errorf("set the policy on resizing pods: %w", err)
		}
	}
	return nil
}
