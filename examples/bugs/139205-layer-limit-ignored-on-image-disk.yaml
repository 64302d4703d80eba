# A container writes four times its ephemeral-storage limit into its own layer, and its pod is never evicted.
# With a dedicated image file system, containerEphemeralStorageLimitEviction (eviction/eviction_manager.go) counts
# only a container's log, although the check of the whole pod counts layers too. Without image-disk, this file passes.
version: 1
title: A pod is evicted when a container's layer exceeds its limit, even if images have a disk of their own
link: https://github.com/kubernetes/kubernetes/issues/139205
node: {image-disk: 10Gi}
time: fast
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: writer
            image: crib.internal/host
            command: [sh, -c, head -c 4M /dev/zero >/junk && sleep 1d]
            resources: {limits: {ephemeral-storage: 1Mi}}
          # This limit keeps the pod as a whole within its own.
          - &other {name: other, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {ephemeral-storage: 100Mi}}}
    trigger: true
  - name: the same bytes go to the container's log, which is on the node's disk
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: writer
            image: crib.internal/host
            command: [sh, -c, head -c 4M /dev/zero && sleep 1d]
            resources: {limits: {ephemeral-storage: 1Mi}}
          - *other
    control: true
  - wait: {object: pod/web, that: '.status.phase | IN("Running", "Failed")'}
  - name: the kubelet, which looks every 10 s, evicts the pod
    expect: {object: events, that: 'any(.items[]; .reason == "Evicted")', within: 40s}
