version: 1
title: Two pods share a claim, and one has another from a second driver
node: {dra-devices: {gpu.example.com: 1, nic.example.com: 1}}
kubelet: {syncFrequency: 2s}
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - apply:
      - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: gpu}, spec: {devices: {requests: [{name: it, exactly: {deviceClassName: gpu.example.com}}]}}}
      - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: nic}, spec: {devices: {requests: [{name: it, exactly: {deviceClassName: nic.example.com}}]}}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: train}
        spec:
          terminationGracePeriodSeconds: 2
          resourceClaims: [&gpu {name: gpu, resourceClaimName: gpu}, {name: nic, resourceClaimName: nic}]
          containers:
            - {name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d], resources: {claims: [{name: gpu}, {name: nic}]}}
  - wait: {object: pod/train, that: '.status.containerStatuses[0].ready'}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: watch}
      spec:
        terminationGracePeriodSeconds: 2
        resourceClaims: [*gpu]
        containers: [{name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d], resources: {claims: [{name: gpu}]}}]
  - wait: {object: pod/watch, that: '.status.containerStatuses[0].ready'}
  - run: kubectl delete pod train --wait=false
  - wait: {object: pod/train, that: '. == null'}
  - run: kubectl delete pod watch --wait=false
  - wait: {object: pod/watch, that: '. == null'}
