# We found this by reading the kubelet's code, and know of no report.
# RestartAllContainers stops each container and then removes it. If the kubelet restarts in between, or the removal fails, the next sync
# finds a container that has exited. getPhase (kubelet_pods.go) asks only whether that one may restart, and ignores both the sidecar's
# rule and the condition AllContainersRestarting. So under Never the pod fails, of the kubelet's own kill. The docs' example is such a pod.
# The action came with 1.35, and is on by default since 1.36.
#
# Breaks: "When a container's exit matches a rule with this action, the entire Pod is terminated and restarted in-place", and the action
#   "overrides any configured container-level or Pod-level restartPolicy" (https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle/#restart-all-containers).
#   By KEP-5532, it "should keep functioning even if the kubelet was restarted during the container restarts"
#   (https://github.com/kubernetes/enhancements/tree/master/keps/sig-node/5532-restart-all-containers-on-container-exits).
# Against: the docs warn that a restart of the kubelet may lose state, so that a container runs once too often. No state is lost here.
version: 1
title: A sidecar's RestartAllContainers goes on after a restart of the kubelet
feature-gates: {RestartAllContainersOnContainerExits: true}
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        restartPolicy: Never
        initContainers:
          - name: watcher
            image: crib.internal/host
            command: [sleep, 1d]
            restartPolicy: Always
            restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [137]}}]
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: pod/job, that: '.status.containerStatuses[0].ready'}
  - fault: {method: StopContainer, container: main, after: true, do: kill-kubelet, times: 1}
    trigger: true
  - {do: exit, of: job/watcher}
  - name: the pod has failed, or has been restarted
    wait: {object: pod/job, that: '.status | .phase == "Failed" or (.containerStatuses[0] | .restartCount > 0 and .ready)'}
  - expect: {object: pod/job, that: '.status.phase != "Failed"', for: 2s}
