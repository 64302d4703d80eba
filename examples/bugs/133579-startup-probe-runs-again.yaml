# A new kubelet has no results of probes, and takes a running container for one that has yet to pass its startup probe.
# If that probe holds only while the program starts, the pod stops being Ready, and the healthy container is killed.
# Fixed in 1.35.0 by kubernetes#134746, which keeps "started" from the pod's status.
version: 1
title: A container that has passed its startup probe does not face it again after a restart of the kubelet
link: https://github.com/kubernetes/kubernetes/issues/133579
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 1
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            startupProbe: {exec: {command: [mkdir, /only-once]}, periodSeconds: 1, timeoutSeconds: 30}
            readinessProbe: {exec: {command: ["true"]}, periodSeconds: 1, timeoutSeconds: 30}
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - name: the container is over 10 s old, as the fix demands
    wait: {trace: 'map(select(.kind == "call" and .probe)) | length > 15'}
  - do: kube-restart
    trigger: true
  - expect: {trace: 'all(.method != "StopContainer")', for: 15s}
