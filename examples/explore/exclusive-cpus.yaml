version: 1
title: Two pods get whole cores of their own
cluster: false
node: {cpus: 8}
kubelet: {syncFrequency: 2s, cpuManagerPolicy: static, reservedSystemCPUs: "0", cpuManagerPolicyOptions: {full-pcpus-only: "true"}}
invariants: all
steps:
  - apply:
      - apiVersion: v1
        kind: Pod
        metadata: {name: big}
        spec:
          terminationGracePeriodSeconds: 2
          containers:
            - {name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d], resources: {limits: {cpu: 4, memory: 64Mi}}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: small}
        spec:
          terminationGracePeriodSeconds: 2
          containers:
            - {name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d], resources: {limits: {cpu: 2, memory: 64Mi}}}
  - wait: {object: pods, that: '[.items[].status.phase | select(IN("Running", "Failed"))] | length == 2'}
