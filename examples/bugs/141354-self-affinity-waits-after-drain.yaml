# A pod with an affinity to its own labels may go anywhere once no pod has them. While its predecessor terminates on a cordoned
# node, it fits nowhere. The queueing hint of InterPodAffinity (scheduler/framework/plugins/interpodaffinity) takes a deletion
# to matter only for anti-affinity, so the pod is not tried again until the scheduler flushes its queue, after 5 minutes.
version: 1
title: A drained pod with an affinity to itself is replaced on another node as soon as it is gone
link: https://github.com/kubernetes/kubernetes/issues/141354
nodes: 2
time: fast
without: [storage, metrics, load-balancer]
steps:
  - run: kubectl cordon crib
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector: &web {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            affinity:
              podAffinity:
                requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *web, topologyKey: kubernetes.io/hostname}]
            terminationGracePeriodSeconds: 8
            containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: deployment/web, that: '.status.readyReplicas == 1'}
  - run: kubectl uncordon crib && kubectl cordon crib-2
  - wait: {object: node/crib, that: '.spec.taints == null'}
  - name: the pod terminates while its replacement is first tried
    run: kubectl delete pods --selector app=web --wait=false
    trigger: true
  - wait: {object: pods, that: 'any(.items[].status.conditions[]?; .reason == "Unschedulable")'}
    trigger: true
  - name: the control makes the replacement only when the pod is gone
    run: kubectl scale deployment web --replicas 0
    control: true
  - wait: {object: pods, that: 'all(.items[]; .spec.nodeName != "crib-2")'}
  - {run: kubectl scale deployment web --replicas 1, control: true}
  - expect: {object: pods, that: 'any(.items[]; .spec.nodeName == "crib")', within: 1m}
