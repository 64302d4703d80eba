version: 1
title: Two pods get a device each
cluster: false
node: {devices: {example.com/gpu: 2}}
kubelet: {syncFrequency: 2s}
invariants: all
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: train}
      spec:
        terminationGracePeriodSeconds: 2
        initContainers:
          - {name: check, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: ["true"], resources: &gpu {limits: {example.com/gpu: 1}}}
        containers: [&main {name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d], resources: *gpu}]
  - wait: {object: pod/train, that: '.status.phase | IN("Running", "Failed")'}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: serve}, spec: {terminationGracePeriodSeconds: 2, containers: [*main]}}
  - wait: {object: pod/serve, that: '.status.phase | IN("Running", "Failed")'}
