# Once an eviction is scheduled, processPodOnNode (controller/tainteviction) does not move it. The API server accepts
# a longer tolerationSeconds, and the pod is evicted when the old one is over.
# Disputed: TestUpdatePod, beside that function, has a case for a longer toleration, and wants the pod evicted.
# The fixes kubernetes#103055 and kubernetes#109226 were closed.
version: 1
title: A pod on a lost node stays for longer once its toleration is extended
link: https://github.com/kubernetes/kubernetes/issues/102993
time: fast
without: [storage, metrics, load-balancer]
steps:
  - name: allow evictions although every node is lost
    run: kubectl label node crib node.kubernetes.io/exclude-disruption=
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - name: the control extends the default tolerations before the node is lost
    run: &extend |
      kubectl patch pod web --patch '{"spec": {"tolerations": [
        {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 3600},
        {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 3600}]}}'
    control: true
  - {do: disconnect, down-for: 1h}
  - wait: {object: node/crib, that: 'any(.spec.taints[]?; .effect == "NoExecute")', within: 2m}
  - {do: fast-forward, by: 1m}
  - name: extend the default tolerations from 300 s to an hour
    run: *extend
    trigger: true
  - expect: {object: pod/web, that: '.metadata | .name and .deletionTimestamp == null', for: 5m}
