# We found this by reading the kubelet's code, and know of no report.
# When a liveness or a startup probe fails, computePodActions (kuberuntime/kuberuntime_manager.go) notes that as the reason for the kill,
# and the reason selects the probe's grace period. But if no other container stays and this one will not be restarted, it also sets KillPod.
# SyncPod then stops the whole pod with no reason, so a Job's stuck container gets the pod's grace period, here an hour.
# kubernetes#119377 had the same symptom under Always, where the probe's period now holds.
#
# Breaks: a probe's terminationGracePeriodSeconds is the time "to terminate gracefully upon probe failure", and
#   "this value overrides the value provided by the pod spec" (https://pkg.go.dev/k8s.io/api@v0.37.2/core/v1#Probe).
# Against: the whole pod ends here, so one could hold that its own period applies. The API makes no such exception.
version: 1
title: A container that fails its liveness probe gets the probe's grace period, even if it will not be restarted
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        restartPolicy: Never
        terminationGracePeriodSeconds: 3600
        containers:
          - &main
            name: main
            image: crib.internal/host
            command: [sh, -c, 'trap "" TERM; touch /tmp/stuck; sleep 1d']
            livenessProbe:
              exec: {command: [test, "!", -e, /tmp/stuck]}
              periodSeconds: 1
              timeoutSeconds: 30
              failureThreshold: 1
              terminationGracePeriodSeconds: 2
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        restartPolicy: Never
        terminationGracePeriodSeconds: 3600
        containers: [*main, {name: other, image: crib.internal/host, command: [sleep, 1d]}]
    control: true
  - wait: {trace: 'any(.method == "StopContainer" and .containerName == "main")'}
  - expect: {object: pod/job, that: '.status.containerStatuses[0].state.terminated', within: 15s}
