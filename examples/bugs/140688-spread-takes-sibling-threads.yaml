# distribute-cpus-across-cores should give a container one thread of each core. sortAvailableCPUsSpread
# (cm/cpumanager/cpu_assignment.go) only sorts the CPUs by number, which spreads nothing where a core's threads
# are numbered in a row. With "siblings: apart", the same pod gets three cores.
# The fix, kubernetes#140766, is merged, but 1.37.2 does not have it.
version: 1
title: With distribute-cpus-across-cores, a container's CPUs are on different cores
link: https://github.com/kubernetes/kubernetes/issues/140688
cluster: false
node: {cpus: 8, threads: 2, siblings: adjacent}
feature-gates: {CPUManagerPolicyAlphaOptions: true}
kubelet: {cpuManagerPolicy: static, reservedSystemCPUs: "0", cpuManagerPolicyOptions: {distribute-cpus-across-cores: "true"}}
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {cpu: 3, memory: 64Mi}}}
    trigger: true
  - name: the next two CPUs by number, 1 and 2, happen to be on different cores
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {cpu: 2, memory: 64Mi}}}
    control: true
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - name: no two of its CPUs are threads of one core
    expect:
      trace: >-
        first(.[] | select(.kind == "call" and .method == "CreateContainer")).message.config.linux.resources.cpusetCpus
        | [splits(",") | split("-") | map(tonumber) | range(.[0]; .[-1] + 1) / 2 | floor]
        | . == unique
      within: 1s
