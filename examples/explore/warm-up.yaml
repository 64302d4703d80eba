version: 1
title: Two containers take a while before they can serve
kubelet: {syncFrequency: 2s}
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - apply:
      - apiVersion: v1
        kind: Pod
        metadata: {name: web}
        spec:
          terminationGracePeriodSeconds: 2
          containers:
            - &main
              name: main
              image: crib.internal/host
              imagePullPolicy: IfNotPresent
              command: [sh, -c, 'sleep 8; touch /tmp/warm; exec sleep 1d']
              readinessProbe: &warm {exec: {command: [test, -e, /tmp/warm]}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 60}
      - apiVersion: v1
        kind: Pod
        metadata: {name: db}
        spec:
          terminationGracePeriodSeconds: 2
          containers: [{<<: *main, readinessProbe: null, startupProbe: *warm}]
  - wait: {object: pods, that: '[.items[].status.containerStatuses[0].ready] == [true, true]'}
