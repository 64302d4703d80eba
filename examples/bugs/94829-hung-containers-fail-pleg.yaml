# Relist (pleg/generic.go) asks the runtime about one changed pod after another, and waits up to 2 minutes for each answer.
# Two such timeouts exceed the 3 minutes after which the PLEG is unhealthy. The kubelet then syncs no pod, and the node is NotReady.
# The report's kubelet asked twice about the same pod. Today it takes two pods, such as two that mount from one dead NFS server.
version: 1
title: The PLEG stays healthy while the runtime hangs on the status of two containers
link: https://github.com/kubernetes/kubernetes/issues/94829
time: fast
cluster: false
steps:
  - apply:
      - {apiVersion: v1, kind: Pod, metadata: {name: one}, spec: &spec {containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]}}
      - {apiVersion: v1, kind: Pod, metadata: {name: two}, spec: *spec}
  - wait: {object: pods, that: '[.items[].status.containerStatuses[0].ready] == [true, true]'}
  - fault: {name: hang, method: ContainerStatus, caller: kubelet, hold: true}
    trigger: true
  - name: in the control, only one container hangs
    fault: {name: hang, method: ContainerStatus, pod: one-*, caller: kubelet, hold: true}
    control: true
  - name: give the PLEG changes to ask about
    run: crictl stop --timeout 0 $(crictl ps --quiet)
  - wait: {fault: hang}
  - {do: fast-forward, by: 7m}
  - expect: {run: '! grep -m 1 "pleg was last seen active" "$KUBELET_LOG"', within: 1s}
