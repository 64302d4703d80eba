# The kubelet has the runtime mount a file at terminationMessagePath. Inside a Bidirectional volume, that mount spreads to the
# node, where it outlives the container. An emptyDir's TearDown (volume/emptydir/empty_dir.go) looks for no mounts in its folder,
# so it fails with "device or resource busy", and the pod is Terminating for good. kubernetes#137143 proposes a fix.
version: 1
title: A deleted pod goes even if its termination message is in a Bidirectional emptyDir
link: https://github.com/kubernetes/kubernetes/issues/115054
time: fast
kubelet: {syncFrequency: 2s}
invariants: [converges]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 1
        volumes: [{name: cache, emptyDir: {}}]
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            securityContext: {privileged: true}
            volumeMounts: [{name: cache, mountPath: /cache, mountPropagation: Bidirectional}]
            terminationMessagePath: /cache/last-words
    trigger: true
  - name: the control's message is in the usual place
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 1
        volumes: [{name: cache, emptyDir: {}}]
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            securityContext: {privileged: true}
            volumeMounts: [{name: cache, mountPath: /cache, mountPropagation: Bidirectional}]
    control: true
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - run: kubectl delete pod web --wait=false
