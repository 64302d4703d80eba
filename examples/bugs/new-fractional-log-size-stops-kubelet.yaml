# We found this by reading the kubelet's code, and know of no report.
# parseMaxSize (logs/container_log_manager.go) reads the size with AsInt64, which fails for a quantity such as 1.5Mi or 0.5Gi, although
# that is a whole number of bytes. The kubelet then does not start.
#
# Breaks: containerLogMaxSize "is a quantity defining the maximum size of the container log file"
#   (https://kubernetes.io/docs/reference/config-api/kubelet-config.v1beta1/),
#   and as a quantity "1.5Gi will be serialized as "1536Mi"" (https://pkg.go.dev/k8s.io/apimachinery@v0.37.2/pkg/api/resource#Quantity).
# Against: the field's examples are whole numbers, the error names the value, and 1536Ki works.
version: 1
title: The kubelet starts with a containerLogMaxSize of 1.5Mi
cluster: false
kubelet: {containerLogMaxSize: 1536Ki}
steps:
  - name: write the same quantity in another way
    run: sed -i 's/1536Ki/1.5Mi/' "$KUBELET_PATCH"
    trigger: true
  - run: crib kube restart kubelet || grep "invalid max log size" "$KUBELET_LOG"
  - expect: {run: '! grep "invalid max log size" "$KUBELET_LOG"', within: 1s}
