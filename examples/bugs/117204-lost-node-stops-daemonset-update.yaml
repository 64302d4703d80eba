# A DaemonSet's pod on a lost node is not ready, so rollingUpdate (controller/daemon) deletes it first, and counts its node against
# maxUnavailable, which is 1 by default. No kubelet ends that pod, so the healthy nodes keep their old pods.
# Disputed: a maintainer's review of the fix, kubernetes#117658, holds that the update should pause, since the new pod may be
# what broke the node. That fix was closed.
version: 1
title: A DaemonSet's update reaches a healthy node while another node is lost
link: https://github.com/kubernetes/kubernetes/issues/117204
nodes: 2
time: fast
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: agent}
      spec:
        selector: {matchLabels: {app: agent}}
        template:
          metadata: {labels: {app: agent}}
          spec:
            terminationGracePeriodSeconds: 1
            containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: daemonset/agent, that: '.status.numberReady == 2'}
  - {do: partition, node: crib-2, down-for: 1h, trigger: true}
  - wait: {object: daemonset/agent, that: '.status.numberReady == 1', within: 2m}
    trigger: true
  - run: kubectl set env daemonset/agent VERSION=2
  - expect: {object: pods, that: 'any(.items[].spec; .nodeName == "crib" and .containers[0].env)', within: 1m}
