version: 1
title: A pod with a sidecar and an init container starts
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
          - {name: proxy, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d], restartPolicy: Always}
          - {name: setup, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: ["true"]}
        containers: [{name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d]}]
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
