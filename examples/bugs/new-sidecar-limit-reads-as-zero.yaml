# We found this by reading the kubelet's code, and know of no report.
# defaultPodLimitsForDownwardAPI (kubelet_resources.go) fills in the missing limits of spec.containers, and not of spec.initContainers.
# So a variable whose resourceFieldRef names a sidecar or an init container gets 0. Without containerName, the same sidecar gets the node's figure.
#
# Breaks: "If CPU and memory limits are not specified for a container, and you use the downward API to try to expose that information,
#   then the kubelet defaults to exposing the maximum allocatable value for CPU and memory"
#   (https://kubernetes.io/docs/concepts/workloads/pods/downward-api/#fallback-information-for-resource-limits).
# Against: none that we found.
version: 1
title: A variable gets the node's allocatable memory as the limit of a sidecar that has none
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        initContainers:
          - name: proxy
            image: crib.internal/host
            restartPolicy: Always
            command: &print [sh, -c, 'echo "limit=$LIMIT"; sleep 1d']
            env: [{name: LIMIT, valueFrom: {resourceFieldRef: {containerName: proxy, resource: limits.memory}}}]
        containers: &containers [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        initContainers:
          - name: proxy
            image: crib.internal/host
            restartPolicy: Always
            command: *print
            env: [{name: LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}]
        containers: *containers
    control: true
  - wait: {run: 'kubectl logs web -c proxy | grep limit='}
  - expect: {run: 'kubectl logs web -c proxy | tee /dev/stderr | grep "limit=[1-9]"', within: 2s}
