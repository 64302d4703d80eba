# We found this by reading the kubelet's code, and know of no report.
# If images have a disk of their own, buildSignalToNodeReclaimFuncs (eviction/helpers.go) gives the kubelet nothing to reclaim on the node's disk.
# But that is where the logs of dead containers are. So running pods are evicted, and those logs stay.
#
# Breaks: with an imagefs, "If the `nodefs` filesystem meets the eviction thresholds, the kubelet garbage collects dead pods and containers"
#   (https://kubernetes.io/docs/concepts/scheduling-eviction/node-pressure-eviction/#reclaim-node-resources).
# Against: the empty list is written out, so it may be the docs that are wrong. But its comment says that "nodefs pressure should just delete logs".
version: 1
title: The kubelet collects dead containers when the node's disk is full, even if images have a disk of their own
node: {disk: 10Gi, image-disk: 10Gi}
without: [storage, metrics, load-balancer]
steps:
  - run: kubectl run job --image crib.internal/host --restart Never -- seq 500000
  - run: kubectl run web --image crib.internal/host -- sleep 1d
  - wait: {object: pods, that: '[.items[].status.phase] == ["Succeeded", "Running"]'}
  - do: pressure-disk
    trigger: true
  - do: pressure-images
    control: true
  - name: the kubelet has reclaimed what it will, and evicts a pod
    wait: {object: pod/web, that: '.status.reason == "Evicted"'}
  - expect: {trace: 'any(.method == "RemoveContainer" and .podName == "job")', within: 5s}
