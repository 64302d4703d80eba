# The expansion of $(NAME) copies only one byte after a "$" that starts no reference (tryReadVariableName), which breaks
# a longer character in two. Since 1.34 the kubelet's CRI client refuses to send invalid UTF-8, so the container is never made.
# Fixed in 1.34.4 by kubernetes#136490, and in 1.35.1 by kubernetes#136491.
version: 1
title: A variable's value may have a "$" before a character that is not ASCII
link: https://github.com/kubernetes/kubernetes/issues/136323
cluster: false
steps:
  - static: true
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], env: [{name: SIGNS, value: $£}]}]
    trigger: true
  - static: true
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], env: [{name: SIGNS, value: £$}]}]
    control: true
  - name: the kubelet has tried to make the container
    wait: {object: pod/web, that: '.status.containerStatuses[0].state | .running or .waiting.reason == "CreateContainerError"'}
  - expect: {object: pod/web, that: '.status.containerStatuses[0].state.running', within: 5s}
