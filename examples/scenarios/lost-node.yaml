# Every pod tolerates an unreachable node for 300 s, unless it says otherwise.
version: 1
title: A disconnected node's pod is evicted after 300 s, and stopped once the node is back
time: fast
without: [storage, metrics, load-balancer]
steps:
  # When every node is lost, the controller manager suspects its own network, and evicts nothing. This node is the only one.
  - run: kubectl label node crib node.kubernetes.io/exclude-disruption=
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - {do: disconnect, down-for: 1h}
  - wait: {object: node/crib, that: 'any(.spec.taints[]?; .key == "node.kubernetes.io/unreachable" and .effect == "NoExecute")', within: 2m}
  - expect: {object: pod/web, that: .metadata.deletionTimestamp, within: 310s}
  - name: that was at least 300 s after the pod was marked as not ready
    expect:
      object: pod/web
      that: '.status.conditions | map({(.type): (.lastTransitionTime | fromdate)}) | add | .DisruptionTarget - .Ready >= 300'
      within: 1s
  - name: the kubelet has not heard of it
    expect: {trace: 'all(.method != "StopContainer")', for: 10s}
  - do: reconnect
  - expect: {object: pod/web, that: '. == null', within: 3m}
