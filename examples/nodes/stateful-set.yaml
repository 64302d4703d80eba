# A workload for "crib explore". The pod must leave one node before it starts on the other.
version: 1
title: A StatefulSet's pod moves to another node
nodes: 2
without: [storage, metrics, load-balancer]
kubelet: {syncFrequency: 2s}
invariants: all
steps:
  - run: kubectl cordon crib
  - apply:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db}
      spec:
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec:
            terminationGracePeriodSeconds: 2
            containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: pod/db-0, that: '.status.containerStatuses[0].ready'}
  - run: kubectl uncordon crib && kubectl cordon crib-2 && kubectl delete pod db-0 --wait=false
  - wait: {object: pod/db-0, that: '.spec.nodeName == "crib" and .status.containerStatuses[0].ready'}
