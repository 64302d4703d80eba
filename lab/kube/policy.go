package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"crib/sandbox/api"
)

// A policy has the API server refuse, or warn of, what this sandbox cannot do.
type policy struct {
	name   string
	action string // Deny or Warn
	spec   string // of a ValidatingAdmissionPolicy
}

// noResize refuses to resize a pod in place. Without pod cgroups, a resize makes the kubelet dereference a
// nil pod cgroup and crash, and crash again after each restart. From 1.35 no feature gate turns resizing off.
var noResize = policy{"crib-no-resize", "Deny", `
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/resize]}]
  validations:
  - expression: "false"
    message: this sandbox has no cgroup for a pod, and resizing one in place would crash its kubelet; ` +
	`"crib doctor" says how to get one
`}

// applyPolicies applies the policies that this sandbox needs. It deletes the others,
// which an earlier start may have left.
func (c *cluster) applyPolicies(ctx context.Context) error {
	if err := c.setPolicy(ctx, noResize, !hasPodCgroups(c.node.Cgroup)); err != nil {
		return err
	}
	return c.setPolicy(ctx, onlyRoot, c.node.IDs.Mode == api.SingleID)
}

func (c *cluster) setPolicy(ctx context.Context, p policy, needed bool) error {
	const version = "admissionregistration.k8s.io/v1"
	for _, object := range []struct{ resource, kind, spec string }{
		{"validatingadmissionpolicies", "ValidatingAdmissionPolicy", p.spec},
		{
			"validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding",
			fmt.Sprintf("{policyName: %s, validationActions: [%s]}", p.name, p.action),
		},
	} {
		method, body := http.MethodDelete, ""
		if needed {
			method = http.MethodPatch
			body = fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: %s",
				version, object.kind, p.name, object.spec)
		}
		_, err := c.admin.do(ctx, method, "/apis/"+version+"/"+object.resource+"/"+p.name, body)
		alreadyDeleted := !needed && errors.Is(err, errNotFound)
		if err != nil && !alreadyDeleted {
			return fmt.Errorf("set the admission policy %s: %w", p.name, err)
		}
	}
	return nil
}
