# We found this by reading the kubelet's code, and know of no report.
# Since 1.37 (kubernetes#140514), a pod's own requests get their defaults in the API server's registry, and no longer when the pod is decoded.
# So tryDecodeSinglePod (config/common.go) leaves a static pod without them. The kubelet takes this pod for Burstable, while its mirror pod
# is Guaranteed. The API server refuses each status for its qosClass, and the mirror pod is Pending for good. 1.34 passes.
#
# Breaks: Pending means that "one or more of the containers has not been started" (https://pkg.go.dev/k8s.io/api@v0.37.2/core/v1#PodPhase).
# Against: the container does run. And that static pods miss the registry's defaults is known: kubernetes#136656, which is older than
#   this change, proposes to apply them for the sake of "a future feature".
version: 1
title: A static pod that has only pod-level limits is reported as running
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        resources: {limits: &size {cpu: 500m, memory: 128Mi}}
        containers: &containers [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
    static: true
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {resources: {limits: *size, requests: *size}, containers: *containers}
    static: true
    control: true
  - wait: {trace: 'any(.method == "StartContainer" and .code == "OK")'}
  - wait: {object: pod/web-crib, that: '.status.qosClass == "Guaranteed"'}
  - name: the kubelet, which tries every 10 s, updates the mirror pod
    expect: {object: pod/web-crib, that: '.status.phase == "Running"', within: 25s}
