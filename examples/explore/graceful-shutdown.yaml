version: 1
title: A Deployment's pod is replaced after a graceful shutdown
kubelet: {syncFrequency: 2s, shutdownGracePeriod: 10s}
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            terminationGracePeriodSeconds: 2
            containers: [{name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d]}]
  - wait: {object: deployment/web, that: '.status.readyReplicas == 1'}
  - do: graceful-reboot
  - wait: {trace: 'map(select(.action == "started")) | length > 1'}
  - wait: {object: deployment/web, that: '.status.readyReplicas == 1'}
