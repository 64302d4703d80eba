# To scale down, getPodsToDelete (controller/replicaset) prefers a pod that shares its node with another, and then the one that
# has been ready for the shortest time. It knows nothing of zones or of affinity, so it deletes a zone's only pod if that is the newest.
# Disputed: a maintainer answers that the scheduler has no part in scaling down, and points to the descheduler.
version: 1
title: A Deployment that avoids sharing a zone keeps a pod in each when it is scaled down
link: https://github.com/kubernetes/kubernetes/issues/89922
nodes: 3
time: fast
without: [storage, metrics, load-balancer]
steps:
  - run: kubectl label node crib crib-2 topology.kubernetes.io/zone=a && kubectl label node crib-3 topology.kubernetes.io/zone=b
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 3
        selector: &web {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            terminationGracePeriodSeconds: 1
            affinity:
              podAntiAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - {weight: 100, podAffinityTerm: {labelSelector: *web, topologyKey: topology.kubernetes.io/zone}}
            containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: pods, that: '[.items[] | select(.status.phase == "Running").spec.nodeName] | sort == ["crib", "crib-2", "crib-3"]'}
  - {do: fast-forward, by: 1m}
  - name: replace the pod of zone b, which makes it the newest
    run: kubectl delete pods --field-selector spec.nodeName=crib-3
    trigger: true
  - name: the control replaces a pod of zone a
    run: kubectl delete pods --field-selector spec.nodeName=crib-2
    control: true
  - wait: {object: pods, that: '[.items[] | select(.status.phase == "Running").spec.nodeName] | length == 3 and index("crib-3")'}
  - wait: {object: deployment/web, that: '.status.readyReplicas == 3'}
  - run: kubectl scale deployment web --replicas 2
  - wait: {object: pods, that: '.items | length == 2'}
  - expect: {object: pods, that: '[.items[].spec.nodeName] | index("crib-3") and (index("crib") or index("crib-2"))', within: 2s}
