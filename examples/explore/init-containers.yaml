version: 1
title: A pod with two init containers starts
cluster: false
kubelet: {syncFrequency: 2s}
invariants: all
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 2
        initContainers:
          - {name: one, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: ["true"]}
          - {name: two, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: ["true"]}
        containers: [{name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d]}]
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
