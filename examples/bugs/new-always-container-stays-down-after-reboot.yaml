# "crib explore" found this, in examples/explore/own-policy.yaml with the two policies swapped. We know of no report.
# A container's own restartPolicy overrides its pod's. But computePodActions (kuberuntime/kuberuntime_manager.go) asks only the
# pod's whether to make a new sandbox, while getPhase (kubelet_pods.go) counts on the container's. So the pod is Running for good,
# with nothing in it. kubernetes#118321 ends at the same line, for a container that has never started.
version: 1
title: A container whose own restartPolicy is Always runs again after a reboot, or its pod fails
feature-gates: {ContainerRestartRules: true}
kubelet: {syncFrequency: 2s}
invariants: [converges]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        restartPolicy: Never
        containers: [{name: server, image: crib.internal/host, command: [sleep, 1d], restartPolicy: Always}]
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - run: crib node reboot
    trigger: true
