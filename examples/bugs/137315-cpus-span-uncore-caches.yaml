# One L3 cache has six free CPUs, and a container that asks for five gets them from two caches.
# takePartialUncore (cm/cpumanager/cpu_assignment.go) looks at as many cores as would do if all their threads were
# free. Here some have one, so it gives up. The free CPUs are those of the report: 3,11 and 5,7,12-15.
version: 1
title: With prefer-align-cpus-by-uncorecache, a container gets its CPUs from one cache that has enough
link: https://github.com/kubernetes/kubernetes/issues/137315
cluster: false
node: {cpus: 16, threads: 2, l3-caches: 2}
kubelet:
  cpuManagerPolicy: static
  reservedSystemCPUs: 0-2,4,6,8-10
  cpuManagerPolicyOptions: {prefer-align-cpus-by-uncorecache: "true"}
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {cpu: 5, memory: 64Mi}}}
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {cpu: 3, memory: 64Mi}}}
    control: true
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - name: all of its CPUs are of the second cache
    expect:
      trace: >-
        first(.[] | select(.kind == "call" and .method == "CreateContainer")).message.config.linux.resources.cpusetCpus
        | [splits(",") | split("-") | map(tonumber) | range(.[0]; .[-1] + 1)]
        | . - [4, 5, 6, 7, 12, 13, 14, 15] == []
      within: 1s
