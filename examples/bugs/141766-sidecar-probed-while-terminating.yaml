# When a pod begins to terminate, StopLivenessAndStartup (prober/prober_manager.go) ends the liveness probes of its app
# containers, and overlooks its sidecars. Those are probed until the whole pod has stopped, and may be reported as Unhealthy.
# Accepted: the pull request is merged, but 1.37.2 does not have it.
version: 1
title: A sidecar's liveness probe ends when its pod begins to terminate
link: https://github.com/kubernetes/kubernetes/pull/141766
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 600
        initContainers:
          - name: proxy
            restartPolicy: Always
            image: crib.internal/host
            command: &slow [sh, -c, 'trap "" TERM; sleep 1d']
            livenessProbe: &probe {exec: {command: ["true"]}, periodSeconds: 1, timeoutSeconds: 30}
        containers: [&main {name: main, image: crib.internal/host, command: *slow}]
    trigger: true
  - name: the control's proxy is an app container
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 600
        containers: [{name: proxy, image: crib.internal/host, command: *slow, livenessProbe: *probe}, *main]
    control: true
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - wait: {trace: 'any(.probe)'}
  - run: kubectl delete pod web --wait=false
  - wait: {trace: 'any(.method == "StopContainer")'}
  - name: no more probes, but for those that were due already
    expect:
      trace: '.[map(.method) | index("StopContainer"):] | map(select(.kind == "call" and .probe)) | length < 4'
      for: 10s
