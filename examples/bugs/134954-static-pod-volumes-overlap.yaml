# A static pod that replaces another waits in its worker until the old one has stopped. But the volume manager's populator
# takes its pods from the pod manager, which has the new one already. So the volumes of both are set up at the same time.
# kubernetes#134597 proposes a fix.
version: 1
title: A static pod's volumes are not set up while the pod that it replaces is still running
link: https://github.com/kubernetes/kubernetes/issues/134954
cluster: false
steps:
  - static: true
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 600
        volumes: [{name: old, emptyDir: {}}]
        containers:
          - {name: main, image: crib.internal/host, command: [sh, -c, 'trap "" TERM; sleep 1d'], volumeMounts: [{name: old, mountPath: /data}]}
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - static: true
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        volumes: [{name: new, emptyDir: {}}]
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], volumeMounts: [{name: new, mountPath: /data}]}]
    trigger: true
  - name: the control's pod is only removed
    run: rm "$MANIFESTS/web.yaml"
    control: true
  - wait: {trace: 'any(.method == "StopContainer")'}
  - expect: {run: 'set -- "$KUBELET_DIR"/pods/*/volumes/*empty-dir/*; basename -a "$@"; test $# = 1 && test -d "$1"', for: 5s}
