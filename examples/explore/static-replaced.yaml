version: 1
title: A static pod is replaced when its file changes
cluster: false
kubelet: {syncFrequency: 2s}
invariants: all
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 1
        containers: [{name: old, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d]}]
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 1
        containers: [{name: new, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d]}]
  - wait: {object: pod/web, that: '.status.containerStatuses[0] | .name == "new" and .ready'}
