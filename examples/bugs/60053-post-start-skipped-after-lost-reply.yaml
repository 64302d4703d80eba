# StartContainer times out, but the container starts all the same. The kubelet's startContainer returns at the error, before
# the postStart hook, and the next sync finds a running container with nothing to do. The pod is Ready without its hook.
# kubernetes#122803 is the same gap, reached by a restart of the kubelet.
version: 1
title: A container gets its postStart hook even if the reply to its start is lost
link: https://github.com/kubernetes/kubernetes/issues/60053
cluster: false
steps:
  - fault: {method: StartContainer, after: true, error: DeadlineExceeded, times: 1}
    trigger: true
  - static: true
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            lifecycle: {postStart: {exec: {command: ["true"]}}}
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - expect: {trace: 'any(.method == "ExecSync")', within: 5s}
