# We found this by reading the kubelet's code, and know of no report.
# A pod that is marked for a disruption and then not deleted has its DisruptionTarget set to False after two minutes. But the kubelet has
# cached the True by then, and generateAPIPodStatus (kubelet_pods.go) always prefers the cached condition to the API server's.
# mergePodStatus (status/status_manager.go) writes it back when the pod ends, however much later. So a pod that has failed by itself
# looks preempted, which is what a Job's podFailurePolicy goes by.
#
# Breaks: "In such a situation, after some time, the Pod disruption condition will be cleared", and the condition indicates
#   "that the Pod is about to be deleted due to a disruption" (https://kubernetes.io/docs/concepts/workloads/pods/disruptions/#pod-disruption-conditions).
# Against: it is cleared, for as long as the pod runs. And KEP-3329 accepts a stale condition on a pod that ends before the clearing
#   (https://github.com/kubernetes/enhancements/tree/master/keps/sig-apps/3329-retriable-and-non-retriable-failures). This one ends after it.
version: 1
title: A DisruptionTarget condition that was cleared stays so when the pod fails by itself
time: fast
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        restartPolicy: Never
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: pod/job, that: '.status.containerStatuses[0].ready'}
  - name: a preemption marks the pod, and never gets to delete it
    run: |
      now=$(kubectl get pod job -o 'jsonpath={.status.containerStatuses[0].state.running.startedAt}')
      kubectl patch pod job --subresource status -p '{"status": {"conditions": [
        {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler", "lastTransitionTime": "'$now'"}]}}'
    trigger: true
  - name: the disruption controller clears the mark
    wait: {object: pod/job, that: &clear 'all(.status.conditions[]; .type != "DisruptionTarget" or .status == "False")', within: 3m}
  - {do: exit, of: job/main}
  - wait: {object: pod/job, that: '.status.phase == "Failed"'}
  - expect: {object: pod/job, that: *clear, for: 2s}
