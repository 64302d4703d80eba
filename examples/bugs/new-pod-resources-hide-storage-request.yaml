# We found this by reading the kubelet's code, and know of no report.
# Once a pod has resources of its own, GetResourceRequestQuantity (pkg/api/v1/resource/helpers.go) skips all of its containers' requests.
# But only a container can ask for ephemeral-storage. So exceedDiskRequests (eviction/helpers.go) takes that request for 0,
# and the pod is evicted before one that really exceeds its request.
#
# Breaks: the eviction order goes first by "Whether the pod's resource usage exceeds requests"
#   (https://kubernetes.io/docs/concepts/scheduling-eviction/node-pressure-eviction/#pod-selection-for-kubelet-eviction).
# Against: a note there says that the order by QoS class "will not apply if the node is, for example, under `DiskPressure`".
#   But the kubelet does rank by storage requests, as the control shows.
version: 1
title: Under disk pressure, a pod that is within its storage request is evicted after one that is not
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: within}
      spec:
        resources: {requests: {cpu: 100m}}
        containers: &within
          - name: main
            image: crib.internal/host
            command: [sh, -c, head -c 8M /dev/zero >/junk && sleep 1d]
            resources: {requests: {ephemeral-storage: 100Mi}}
    trigger: true
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: within}, spec: {containers: *within}}
    control: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: over}
      spec:
        containers:
          - name: main
            image: crib.internal/host
            command: [sh, -c, head -c 4M /dev/zero >/junk && sleep 1d]
            resources: {requests: {ephemeral-storage: 1Mi}}
  - name: the kubelet has measured both, at 4 and 8 MiB
    wait:
      run: |
        kubectl get --raw /api/v1/nodes/crib/proxy/stats/summary | tr -d ' \n' |
          grep -oE '"ephemeral-storage":\{[^}]*"usedBytes":[0-9]+' |
          while read -r pod; do echo $((${pod##*:} / 1048576)); done | sort | tr -d '\n' | grep -x 48
  - do: pressure-disk
  - wait: {trace: 'any(.method == "StopContainer")'}
  - expect: {trace: 'map(select(.method == "StopContainer"))[0].podName == "over"', within: 1s}
