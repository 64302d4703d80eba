version: 1
title: A pod with hooks starts, and is deleted
kubelet: {syncFrequency: 2s}
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 4
        containers:
          - name: main
            image: crib.internal/host
            imagePullPolicy: IfNotPresent
            command: [sleep, 1d]
            lifecycle:
              postStart: {exec: {command: [echo, hello]}}
              preStop: {exec: {command: [echo, goodbye]}}
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - name: the container has had its postStart hook
    expect: {trace: 'any(.method == "ExecSync")', within: 5s}
  - run: kubectl delete pod web --wait=false
  - wait: {object: pod/web, that: '. == null'}
