# A second deletion may shorten a pod's grace period, and the API server records that. But the pod's worker is waiting in a
# StopContainer call that has the first period as its timeout, and nothing cancels that call.
version: 1
title: A second deletion shortens the grace period of a terminating pod
link: https://github.com/kubernetes/kubernetes/issues/83916
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: main, image: crib.internal/host, command: [sh, -c, 'trap "" TERM; sleep 1d']}]
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - run: kubectl delete pod web --wait=false --grace-period=600
    trigger: true
  - wait: {trace: 'any(.method == "StopContainer")'}
    trigger: true
  - run: kubectl delete pod web --wait=false --grace-period=1
  - expect: {object: pod/web, that: '. == null', within: 20s}
