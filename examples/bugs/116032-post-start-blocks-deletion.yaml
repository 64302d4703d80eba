# The postStart hook runs inside SyncPod, with no time limit, and a pod's worker does one thing at a time.
# So while a hook hangs, a deleted pod gets no SIGTERM, and no SIGKILL when its grace period is over.
version: 1
title: A deleted pod is stopped even if its postStart hook hangs
link: https://github.com/kubernetes/kubernetes/issues/116032
cluster: false
steps:
  - name: the hook hangs
    fault: {method: ExecSync, hold: true}
    trigger: true
  - static: true
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 1
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            lifecycle: {postStart: {exec: {command: ["true"]}}}
  - wait: {trace: 'any(.method == "ExecSync")'}
  - run: rm "$MANIFESTS/web.yaml"
  - wait: {run: 'grep -q "SyncLoop REMOVE" "$KUBELET_LOG"'}
  - expect: {trace: 'any(.method == "StopContainer")', within: 15s}
