version: 1
title: A Job completes
kubelet: {syncFrequency: 2s}
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: count}
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, "1"]}]
  - wait: {object: job/count, that: '.status.succeeded == 1'}
