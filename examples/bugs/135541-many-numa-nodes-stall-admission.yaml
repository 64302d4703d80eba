# To align a pod's devices, generateDeviceTopologyHints (cm/devicemanager/topology_hints.go) tries every subset of the machine's
# NUMA nodes, also of those that have no device. The report's machine has 34 of them, which makes 17 billion subsets.
# The kubelet admits no pod meanwhile. A run that fails keeps one core busy until its verdict.
# Fixed in 1.36.0 by kubernetes#138244.
version: 1
title: A pod with devices starts on a machine with 34 NUMA nodes
link: https://github.com/kubernetes/kubernetes/issues/135541
without: [storage, metrics, load-balancer]
node: {cpus: 34, numa: 34, memory: 34Gi, devices: {example.com/gpu: 4}}
kubelet: {topologyManagerPolicyOptions: {max-allowable-numa-nodes: "34"}}
steps:
  - run: crib kube restart kubelet -- --topology-manager-policy=best-effort
    trigger: true
  - name: the kubelet that runs now knows the devices
    wait: {run: 'grep -E "Kubelet version|Processed device updates" "$KUBELET_LOG" | tail -n 1 | grep device'}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: train}
      spec:
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {example.com/gpu: 4}}}]
  - wait: {run: 'grep "SyncLoop ADD.*default/train" "$KUBELET_LOG"'}
  - expect: {trace: 'any(.method == "Allocate")', within: 2s}
  - expect: {object: pod/train, that: '.status.phase == "Running"'}
