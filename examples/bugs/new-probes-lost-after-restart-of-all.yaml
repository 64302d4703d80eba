# We found this by reading the kubelet's code, and know of no report.
# When a container ends for good, its readiness and liveness workers end too (doProbe in prober/worker.go), while that of its startup probe
# stays on hold. RestartAllContainers then runs the container again. AddPod (prober/prober_manager.go) would make new workers, but skips
# a container whose startup worker exists. With no worker, it counts as ready, and is never probed for liveness.
# kubernetes#138930 changed that skip from the whole pod to one container, as a cleanup that "does not actually lead to a bug in practice".
# The action came with 1.35, and is on by default since 1.36.
#
# Breaks: ready is "whether the container is currently passing its readiness check" (https://pkg.go.dev/k8s.io/api@v0.37.2/core/v1#ContainerStatus).
#   The action restarts all containers, "including those that previously completed successfully or failed"
#   (https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle/#restart-all-containers).
# Against: none that we found. KEP-5532 says "Probes are not deactivated during the restart".
version: 1
title: A container that had ended has its readiness probe again after RestartAllContainers
feature-gates: {RestartAllContainersOnContainerExits: true}
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        restartPolicy: Never
        containers:
          - name: leader
            image: crib.internal/host
            command: [sleep, 1d]
            restartPolicy: Never
            restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [137]}}]
          - name: worker
            image: crib.internal/host
            command: [sleep, 1d]
            startupProbe: {exec: {command: ["true"]}, periodSeconds: 1, timeoutSeconds: 30}
            readinessProbe: {exec: {command: ["false"]}, periodSeconds: 1, timeoutSeconds: 30}
  - wait: {object: pod/job, that: '.status.containerStatuses[1].started'}
  - {do: exit, of: job/worker, trigger: true}
  - name: the worker has ended, and its probes have had time to see that
    wait: {object: pod/job, that: '.status.containerStatuses[1].state.terminated', within: 1m, for: 3s}
    trigger: true
  - {do: exit, of: job/leader}
  - name: the worker runs again
    wait: {object: pod/job, that: '.status.containerStatuses[1] | .restartCount > 0 and .started'}
  - name: its readiness probe always fails, so it is not ready
    expect: {object: pod/job, that: '.status.containerStatuses[1].ready | not', within: 10s, for: 5s}
