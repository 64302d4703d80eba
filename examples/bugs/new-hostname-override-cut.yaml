# We found this by reading the kubelet's code, and know of no report.
# The API server accepts a hostnameOverride of 64 characters, as Linux does. But GeneratePodHostNameAndDomain (kubelet_pods.go) passes it through
# truncatePodHostnameIfNeeded, which is made for pods' names and cuts at 63. So "example.com" becomes "example.co", and only the kubelet's log says so.
#
# Breaks: "The Pod's hostname will be set to this value", which may "contain at most 64 characters"
#   (hostnameOverride in https://pkg.go.dev/k8s.io/api@v0.37.2/core/v1#PodSpec).
# Against: none that we found. It takes a name of exactly that length.
version: 1
title: A pod gets its hostnameOverride of 64 characters
feature-gates: {HostnameOverride: true}
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        hostnameOverride: worker-0.a-rather-long-name-of-a-service.eu-central1.example.com
        containers: &containers [{name: main, image: crib.internal/host, command: [sh, -c, 'uname -n; sleep 1d']}]
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        hostnameOverride: worker-0.a-rather-long-name-of-a-service.eu-central.example.com
        containers: *containers
    control: true
  - wait: {run: 'kubectl logs web | grep worker'}
  - expect:
      run: kubectl logs web | tee /dev/stderr | grep -Fx "$(kubectl get pod web -o 'jsonpath={.spec.hostnameOverride}')"
      within: 2s
