# A pod has a device on each of four NUMA nodes, so the topology manager chooses all four. With distribute-cpus-across-numa,
# takeByTopologyNUMADistributed (cm/cpumanager/cpu_assignment.go) still takes the fewest nodes that have enough CPUs.
# One of the devices then has no CPU near it.
# The changelog of 1.38 lists its fix, kubernetes#139456.
version: 1
title: With distribute-cpus-across-numa, a container has CPUs on each NUMA node of its devices
link: https://github.com/kubernetes/kubernetes/issues/139430
without: [storage, metrics, load-balancer]
node: {cpus: 20, numa: 4, memory: 16Gi, devices: {example.com/gpu: 4}} # CPUs 0-4 are the first node's, and so on
kubelet:
  cpuManagerPolicy: static
  cpuManagerPolicyOptions: {distribute-cpus-across-numa: "true"}
  reservedSystemCPUs: "0"
  topologyManagerPolicy: best-effort
steps:
  - name: 12 CPUs fit on three nodes
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: train}
      spec:
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {cpu: 12, memory: 1Gi, example.com/gpu: 4}}}
    trigger: true
  - name: 16 CPUs need all four
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: train}
      spec:
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {cpu: 16, memory: 1Gi, example.com/gpu: 4}}}
    control: true
  - wait: {object: pod/train, that: '.status.phase == "Running"'}
  - expect:
      trace: |
        map(select(.kind == "call" and .method == "CreateContainer"))[0].message.config.linux.resources.cpusetCpus
          | [splits(",") | split("-") | map(tonumber) | range(first; last + 1) / 5 | floor] | unique == [0, 1, 2, 3]
      within: 1s
