# findAndAddNewPods (volumemanager/populator) passes over a pod that is terminating, so its volumes are never set up again.
# A projected token is renewed only by that, and expires under a pod with a long grace period.
# kubernetes#122161 proposes a fix.
version: 1
title: A terminating pod's service account token is renewed before it expires
link: https://github.com/kubernetes/kubernetes/issues/116481
time: fast
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 3600
        volumes: [{name: token, projected: {sources: [{serviceAccountToken: {path: token, expirationSeconds: 600}}]}}] # the least allowed
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            lifecycle: {preStop: {sleep: {seconds: 3600}}}
            volumeMounts: [{name: token, mountPath: /secrets}]
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - run: crictl exec $(crictl ps --quiet) cat /secrets/token >first
  - run: kubectl delete pod web --wait=false
    trigger: true
  - {do: fast-forward, by: 10m}
  - run: crictl exec $(crictl ps --quiet) cat /secrets/token >last
  - name: the token is a new one
    expect: {run: 'test "$(cat first)" != "$(cat last)"', within: 1s}
