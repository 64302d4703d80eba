# The container fails at once, except on its ninth run, which lasts for over ten minutes.
# The kubelet adds up to 30 s of jitter to each wait.
version: 1
title: The crash back-off stops growing at 5 minutes, and is reset once a container has run for ten
time: fast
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
            command: [sh, -c, 'echo >>/data/runs; if [ $(wc -l </data/runs) = 9 ]; then sleep 610; fi; exit 1']
            volumeMounts: [{name: data, mountPath: /data}]
  - name: the first seven restarts wait for 0, 10, 20, 40, 80, 160 and 300 s
    wait: {object: pod/web, that: '.status.containerStatuses[0].restartCount == 7', within: 14m}
  - name: the eighth waits no longer than the seventh
    expect: {object: pod/web, that: '.status.containerStatuses[0] | .restartCount == 8 and .state.running', within: 340s}
  - name: but it has waited for 5 minutes
    expect:
      object: pod/web
      that: '.status.containerStatuses[0] | (.state.running.startedAt | fromdate) - (.lastState.terminated.finishedAt | fromdate) >= 300'
      within: 1s
  - name: that container fails after ten minutes, and is replaced at once
    expect: {object: pod/web, that: '.status.containerStatuses[0].restartCount >= 9', within: 11m}
  - name: the next wait is short again
    expect: {object: pod/web, that: '.status.containerStatuses[0].restartCount >= 10', within: 30s}
