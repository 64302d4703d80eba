# A Secret may hold any bytes, but the CRI declared a variable's value as a string. Since 1.34 the kubelet's CRI client
# refuses to send one that is not UTF-8, so a container that ran on 1.33 is never made.
# Fixed in 1.34.9 by kubernetes#139194, and in 1.35.6 by kubernetes#139193.
version: 1
title: A container gets a variable from a Secret that is not UTF-8
link: https://github.com/kubernetes/kubernetes/issues/139132
steps:
  - run: printf 'caf\351' >password
    trigger: true
  - run: printf 'café' >password
    control: true
  - run: kubectl create secret generic login --from-file password
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], envFrom: [{secretRef: {name: login}}]}]
  - name: the kubelet has tried to make the container
    wait: {object: pod/web, that: '.status.containerStatuses[0].state | .running or .waiting.reason == "CreateContainerError"'}
  - expect: {run: 'kubectl exec web -- sh -c ''printf %s "$password"'' | cmp - password', within: 15s}
