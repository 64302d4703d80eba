# The kubelet admits a pod by the Node object in its informer's cache (lifecycle/predicate.go). If the watch of the node is
# behind that of the pods, a pod that the scheduler has placed by a new label fails for good, with NodeAffinity.
# Holding the watch makes the race certain.
# Fixed by kubernetes#134445, which 1.37.2 has.
version: 1
title: A pod that selects a new label of its node runs, even if the kubelet has not heard of that yet
link: https://github.com/kubernetes/kubernetes/pull/134445
without: [storage, metrics, load-balancer]
flags: {kubelet: [--feature-gates=WatchListClient=false]} # so that the first list of the node is no watch, and gets through
steps:
  - fault: {name: lag, method: watch nodes, hold: true}
    trigger: true
  - do: kube-restart
  - wait: {fault: lag}
    trigger: true
  - run: kubectl label node crib disk=fast
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        nodeSelector: {disk: fast}
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: pod/web, that: '.status.phase | IN("Running", "Failed")'}
  - expect: {object: pod/web, that: '(.status.reason // .status.phase) == "Running"', within: 1s}
