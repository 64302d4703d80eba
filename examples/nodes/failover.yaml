version: 1
title: A Deployment recovers from a node's power cut, with the default timers
nodes: 2
time: fast
invariants: all
steps:
  - run: kubectl cordon crib
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: deployment/web, that: '.status.readyReplicas == 1'}
  - run: kubectl uncordon crib
  # This step ends when the node is back. Until then it is NotReady after 50 s, and its pod is evicted 300 s later.
  - {do: power-cut, node: crib-2, down-for: 7m}
  - expect:
      trace: 'map(select(.action == "boot" or .action == "started") | "\(.action) \(.node)")[:3] == ["started crib-2", "started crib", "boot crib-2"]'
      within: 1s
  - expect: {object: pods, that: '[.items[].spec.nodeName] == ["crib"]'}
