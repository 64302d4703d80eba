# We found this by reading the kubelet's code, and know of no report.
# In newTerminationOrdering (kuberuntime/kuberuntime_termination_order.go), a sidecar waits for the main containers and for the next
# sidecar only. One that is not running, say in a back-off, counts as done from the start. That breaks the chain: the sidecar before it
# gets SIGTERM together with the one after it, which may still need it.
#
# Breaks: "The sidecar containers will be terminated in the reverse order they are defined in the Pod spec. This ensures that sidecar
#   containers continue serving the other containers in the Pod until they are no longer needed"
#   (https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle/#termination-with-sidecars).
# Against: none that we found. That section gives up the order only when the grace period is over.
version: 1
title: Sidecars are stopped in reverse order, even if one between them has crashed
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 600
        initContainers:
          - {name: first, image: crib.internal/host, restartPolicy: Always, command: [sleep, 1d]}
          - {name: second, image: crib.internal/host, restartPolicy: Always, command: [sleep, 1d]}
          - {name: third, image: crib.internal/host, restartPolicy: Always, command: [sh, -c, 'trap "" TERM; sleep 1d']}
        containers:
          - name: main
            image: crib.internal/host
            command: [sh, -c, 'trap exit TERM; touch /up; sleep 1d & wait']
            readinessProbe: {exec: {command: [test, -e, /up]}, periodSeconds: 1, timeoutSeconds: 30}
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - name: the second sidecar stays down once it has crashed
    fault: {method: CreateContainer, container: second, error: Unavailable}
    trigger: true
  - {do: exit, of: web/second, trigger: true}
  - wait: {object: pod/web, that: '.status.initContainerStatuses[1].state.running | not'}
    trigger: true
  - run: kubectl delete pod web --wait=false
  - name: the third sidecar is told to stop, and takes its time
    wait: {trace: 'any(.method == "StopContainer" and .containerName == "third")'}
  - expect: {trace: 'all(.method != "StopContainer" or .containerName != "first")', for: 5s}
