# The eviction manager marks a pod as Failed and Evicted, and has its containers stopped. generateAPIPodStatus (kubelet_pods.go) then
# works the phase out again from their exit codes. So a container that exits with 0 on SIGTERM leaves a pod that has Succeeded,
# with nothing in its status to tell it from one that has finished its work.
# Disputed: in kubernetes#120182 maintainers held that exit code 0 means success, as SIG Node had agreed.
# But the changelog of 1.38 lists it as a bug, which kubernetes#142761 fixes.
version: 1
title: A pod that is evicted for its ephemeral storage says so, even if its container exits with 0
link: https://github.com/kubernetes/kubernetes/issues/141483
time: fast
without: [storage, metrics, load-balancer]
steps:
  - {run: kubectl create configmap exit --from-literal CODE=0, trigger: true}
  - {run: kubectl create configmap exit --from-literal CODE=1, control: true}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: work}
      spec:
        restartPolicy: Never
        containers:
          - name: main
            image: crib.internal/host
            command: [sh, -c, 'trap "exit $CODE" TERM; head -c 4M /dev/zero >/junk; sleep 1d & wait']
            envFrom: [{configMapRef: {name: exit}}]
            resources: {limits: {ephemeral-storage: 1Mi}}
  - wait: {object: events, that: 'any(.items[]; .reason == "Evicted")', within: 3m}
  - wait: {object: pod/work, that: '.status.phase | IN("Succeeded", "Failed")'}
  - name: the pod, a container or a condition gives the reason
    expect: {object: pod/work, that: '[.status | .. | .reason? | values] | any(. == "Evicted")', within: 5s}
