# The kubelet replaces a container that has failed its liveness probe within one sync, so no status shows it down.
# convertToAPIContainerStatuses then copies "started" from the old container to the new one, whose liveness probe
# can kill it while it still warms up. New in 1.35. kubernetes#141342 fixes it, and 1.37.2 does not have that.
version: 1
title: A container that replaces an unhealthy one is not started before its own startup probe has passed
link: https://github.com/kubernetes/kubernetes/issues/141155
cluster: false
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        volumes: [{name: data, emptyDir: {}}]
        containers:
          - name: main
            image: crib.internal/host
            command: [sh, -c, 'trap exit TERM; sleep 1d & wait']
            volumeMounts: [{name: data, mountPath: /data}]
            # Only the first container passes. The wrong status lasts until this probe's next period.
            startupProbe: {exec: {command: [mkdir, /data/first]}, periodSeconds: 10, failureThreshold: 30}
            livenessProbe: {exec: {command: ["true"]}, periodSeconds: 1, failureThreshold: 1}
  - wait: {object: pod/web, that: '.status.containerStatuses[0].started'}
  - name: the liveness probe fails once
    fault: {method: ExecSync, edit: '.exitCode = 1', times: 1}
    trigger: true
  - name: the control's container ends by itself
    do: exit
    of: web/main
    control: true
  - wait: {object: pod/web, that: '.status.containerStatuses[0] | .restartCount == 1 and .state.running'}
  - expect: {object: pod/web, that: '.status.containerStatuses[0].started | not', for: 2s}
