version: 1
title: Two pods get the memory of a NUMA node each
cluster: false
node: {cpus: 4, numa: 2, memory: 8Gi}
kubelet:
  syncFrequency: 2s
  topologyManagerPolicy: single-numa-node
  memoryManagerPolicy: Static
  reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}] # must equal the eviction threshold
invariants: all
steps:
  - apply:
      - apiVersion: v1
        kind: Pod
        metadata: {name: one}
        spec: &spec
          terminationGracePeriodSeconds: 2
          initContainers:
            - {name: setup, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: ["true"], resources: &most {limits: {cpu: 1, memory: 3Gi}}}
          containers: [{name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d], resources: *most}]
      - {apiVersion: v1, kind: Pod, metadata: {name: two}, spec: *spec}
  - wait: {object: pods, that: '[.items[].status.phase | select(IN("Running", "Failed"))] | length == 2'}
