# The kubelet writes a pod's status at the start of a sync, and the sync that makes the sandbox also waits for the postStart hook.
# So the API has no podIP while the hook runs. A hook that needs what follows from that address, such as a network policy,
# waits for good. Undecided: the report was closed while it waited for information.
version: 1
title: A pod's status has its address while its postStart hook runs
link: https://github.com/kubernetes/kubernetes/issues/85966
steps:
  - name: the hook takes its time
    fault: {method: ExecSync, hold: true}
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            lifecycle: {postStart: {exec: {command: ["true"]}}}
  - wait: {trace: 'any(.method == "ExecSync")'}
  - expect: {object: pod/web, that: .status.podIP, within: 15s}
