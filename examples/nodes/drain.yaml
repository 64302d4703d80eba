version: 1
title: A drain honours a PodDisruptionBudget
nodes: 2
time: fast
invariants: all
kubelet: {syncFrequency: 2s}
steps:
  - run: kubectl cordon crib
  - apply:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec:
          replicas: 2
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers: [{name: main, image: crib.internal/host, command: [sh, -c, 'trap exit TERM; sleep 1d & wait']}]
      - apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: web}
        spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
  - wait: {object: pdb/web, that: '.status.disruptionsAllowed == 1'}
  # One pod may go. Its replacement has no node to run on, so the other must stay.
  - expect:
      object: deployment/web
      that: '.status.readyReplicas >= 1'
      during: '! kubectl drain crib-2 --timeout 2s'
      for: 5s
  - expect: {object: pods, that: '[.items[] | select(.metadata.deletionTimestamp | not).spec.nodeName] | sort == [null, "crib-2"]'}
  - run: kubectl uncordon crib
  - wait: {object: pdb/web, that: '.status.disruptionsAllowed == 1'}
  - run: kubectl drain crib-2
  - expect: {object: pods, that: '[.items[] | select(.status.containerStatuses[0].ready).spec.nodeName] == ["crib", "crib"]'}
