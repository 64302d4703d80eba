# A sidecar writes four times its ephemeral-storage limit, and its pod is never evicted.
# containerEphemeralStorageLimitEviction (eviction/eviction_manager.go) reads the limits
# of spec.containers, and a sidecar is in spec.initContainers.
# Fixed in 1.37.0 by kubernetes#138462.
version: 1
title: A pod is evicted when its sidecar exceeds its ephemeral-storage limit
link: https://github.com/kubernetes/kubernetes/issues/138371
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        initContainers:
          - name: writer
            restartPolicy: Always
            image: crib.internal/host
            command: &write [sh, -c, head -c 4M /dev/zero >/junk && sleep 1d]
            resources: {limits: {ephemeral-storage: 1Mi}}
        containers: # this limit keeps the pod as a whole within its own
          - &main {name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {ephemeral-storage: 100Mi}}}
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - {name: writer, image: crib.internal/host, command: *write, resources: {limits: {ephemeral-storage: 1Mi}}}
          - *main
    control: true
  - wait: {object: pod/web, that: '.status.phase | IN("Running", "Failed")'}
  - name: the kubelet, which looks every 10 s, evicts the pod
    expect: {object: events, that: 'any(.items[]; .reason == "Evicted")', within: 30s}
