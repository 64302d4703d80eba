version: 1
title: A container that has its own restart policy runs once, beside a server
feature-gates: {ContainerRestartRules: true}
kubelet: {syncFrequency: 2s}
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 2
        containers:
          - {name: migrate, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: ["true"], restartPolicy: Never}
          - {name: server, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d]}
  - wait: {object: pod/web, that: '.status.containerStatuses | .[0].state.terminated and .[1].ready'}
