version: 1
title: A pod with a claim starts, and is deleted
node: {dra-devices: {gpu.example.com: 1}}
kubelet: {syncFrequency: 2s}
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - apply:
      - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: gpu}, spec: {devices: {requests: [{name: it, exactly: {deviceClassName: gpu.example.com}}]}}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: train}
        spec:
          terminationGracePeriodSeconds: 2
          resourceClaims: [{name: gpu, resourceClaimName: gpu}]
          containers:
            - {name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d], resources: {claims: [{name: gpu}]}}
  - wait: {object: pod/train, that: '.status.containerStatuses[0].ready'}
  - run: kubectl delete pod train --wait=false
  - wait: {object: pod/train, that: '. == null'}
