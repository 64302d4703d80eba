# We found this by reading the kubelet's code, and know of no report.
# doBackOff (kuberuntime/kuberuntime_manager.go) backs off only if the runtime has an exited container of that name. RestartAllContainers
# removes them all first. So a container that crashes at once restarts its pod as fast as the runtime allows, for good.
# The action came with 1.35, and is on by default since 1.36.
#
# Breaks: "After containers in a Pod exit, the kubelet restarts them with an exponential backoff delay (10s, 20s, 40s, …)"
#   (https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle/#restart-policy).
#   By KEP-5532, "This same backoff mechanism will be applied to pod restarts triggered by this feature"
#   (https://github.com/kubernetes/enhancements/tree/master/keps/sig-node/5532-restart-all-containers-on-container-exits).
# Against: the docs' sentence is about the restart policy, which this action "overrides", and the action is meant to be fast.
version: 1
title: A container that keeps crashing is backed off, even if its rule is RestartAllContainers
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
          - name: main
            image: crib.internal/host
            command: ["false"]
            restartPolicy: Never
            restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        restartPolicy: Never
        containers:
          - name: main
            image: crib.internal/host
            command: ["false"]
            restartPolicy: Never
            restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]
    control: true
  - wait: {trace: 'any(.method == "StartContainer")'}
  - name: the first restart may come at once, the second after 10 s, and the third after 20 s more
    expect: {trace: 'map(select(.kind == "call" and .method == "StartContainer" and .containerName == "main")) | length <= 3', for: 20s}
