# "crib explore" found this, in examples/explore/own-policy.yaml. We know of no report.
# A container's own restartPolicy overrides its pod's. But when a pod needs a new sandbox, computePodActions
# (kuberuntime/kuberuntime_manager.go) leaves out only the containers that have succeeded under OnFailure. It never asks about Never.
version: 1
title: A container whose own restartPolicy is Never does not run again after a reboot
feature-gates: {ContainerRestartRules: true}
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - {name: migrate, image: crib.internal/host, command: ["true"], restartPolicy: Never}
          - {name: server, image: crib.internal/host, command: [sleep, 1d]}
  - wait: {object: pod/web, that: '.status.containerStatuses | .[0].state.terminated and .[1].ready'}
  - run: crib node reboot
    trigger: true
  - expect:
      trace: 'map(select(.kind == "call" and .method == "StartContainer" and .containerName == "migrate")) | length == 1'
      for: 20s
