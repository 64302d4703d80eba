version: 1
title: A pod is evicted for want of memory, and then deleted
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
        containers: [{name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d]}]
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - do: pressure-memory
  - wait: {object: pod/web, that: '.status.phase == "Failed"'}
  - do: pressure-none
  - run: kubectl delete pod web --wait=false
  - wait: {object: pod/web, that: '. == null'}
