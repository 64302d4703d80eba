# "crib explore" found this, in examples/explore/hooks.yaml. We know of no report.
# One StopContainer call fails. killPodWithSyncResult (kuberuntime/kuberuntime_manager.go) notes the error and goes straight
# on to StopPodSandbox, which the CRI defines as a forced stop. The container gets SIGKILL at once, and never a SIGTERM.
# That may be meant as a last resort, but the kubelet takes it at the first error, with the whole grace period left.
version: 1
title: A deleted pod keeps its grace period when one call to stop its container fails
invariants: [grace]
steps:
  - fault: {method: StopContainer, container: main, error: Unavailable, times: 1}
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: main, image: crib.internal/host, command: [sh, -c, 'trap exit TERM; touch /up; sleep 1d & wait'],
          readinessProbe: {exec: {command: [test, -e, /up]}, periodSeconds: 1}}]
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - run: kubectl delete pod web
