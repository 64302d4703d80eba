# A controller manager that starts takes every node as new, and monitorNodeHealth (controller/nodelifecycle) removes a lost one's
# NoExecute taint before it adds it again. Nor would the old taint help: processPodOnNode (controller/tainteviction) counts from
# when it first sees one, and not from its timeAdded. So each restart gives the pod another 300 s.
version: 1
title: A lost node's pod is evicted after 300 s, even if the controller manager restarts meanwhile
link: https://github.com/kubernetes/kubernetes/issues/108268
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
  - {do: disconnect, down-for: 1h}
  - wait: {object: node/crib, that: 'any(.spec.taints[]?; .effect == "NoExecute")', within: 2m}
  - {do: fast-forward, by: 4m}
  - {do: kube-restart, component: controller-manager, trigger: true}
  - expect: {object: pod/web, that: .metadata.deletionTimestamp, within: 3m}
