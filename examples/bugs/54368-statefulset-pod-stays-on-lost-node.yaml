# After 300 s a lost node's pod is deleted, but only that node's kubelet can confirm that it has ended. It stays Terminating and
# keeps its name, and processReplica (controller/statefulset) waits for it. A Deployment's pod would be replaced.
# Disputed: the report was answered as by design. The control plane cannot tell a power cut from a partition, and a StatefulSet
# must never run a pod twice. It is for an administrator to delete the node, or to taint it as out of service.
version: 1
title: A StatefulSet's pod moves to another node when its own has lost power
link: https://github.com/kubernetes/kubernetes/issues/54368
nodes: 2
time: fast
without: [storage, metrics, load-balancer]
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
            terminationGracePeriodSeconds: 1
            containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: pod/db-0, that: '.status.phase == "Running"'}
  - run: kubectl uncordon crib
  - run: crib node reboot --power-cut --down-for 1h --node crib-2 &
    trigger: true
  - {do: fast-forward, by: 7m, trigger: true}
  - wait: {object: pod/db-0, that: .metadata.deletionTimestamp, within: 5s}
    trigger: true
  - {do: fast-forward, by: 1m, trigger: true}
  - name: the control drains the node, whose kubelet still runs
    run: kubectl drain crib-2
    control: true
  - expect: {object: pod/db-0, that: '.spec.nodeName == "crib"', within: 5s}
