# We found this by reading the code behind a search's finding, and know of no report.
# When a liveness probe fails, computePodActions (kuberuntime/kuberuntime_manager.go) leaves the container's
# restart rules for a later sync, since there is no exit code yet. But if it is the pod's only container, that sync also stops the
# sandbox, and a pod whose policy is Never gets no new one. getPhase (kubelet_pods.go) does go by the rule, so the pod is Running for good,
# with nothing in it. Beside a second container, which keeps the sandbox up, the same rule restarts it.
#
# Breaks: restartPolicyRules are "rules to be checked to determine if the container should be restarted on exit"
#   (https://pkg.go.dev/k8s.io/api@v0.37.2/core/v1#Container).
#   By that package, Running means that a container "is still running or is in the process of being restarted".
# Against: KEP-5307 is "not intended to change the behavior of other means that lead to container being restarted, for example,
#   pod resize or pod restart" (https://github.com/kubernetes/enhancements/tree/master/keps/sig-node/5307-container-restart-policy).
#   By that the probe's kill may be final. But then the pod should fail, which passes here too.
version: 1
title: A container that its liveness probe has killed runs again by its restart rule, or its pod fails
feature-gates: {ContainerRestartRules: true}
kubelet: {syncFrequency: 2s}
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        restartPolicy: Never
        terminationGracePeriodSeconds: 1
        volumes: &volumes [{name: data, emptyDir: {}}]
        containers:
          - &main
            name: main
            image: crib.internal/host
            command: [sh, -c, 'trap "" TERM; mkdir /data/once && touch /tmp/stuck; sleep 1d'] # only the first one gets stuck
            volumeMounts: [{name: data, mountPath: /data}]
            livenessProbe: {exec: {command: [test, "!", -e, /tmp/stuck]}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 1}
            restartPolicy: Never
            restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [137]}}]
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        restartPolicy: Never
        terminationGracePeriodSeconds: 1
        volumes: *volumes
        containers: [*main, {name: other, image: crib.internal/host, command: [sleep, 1d]}]
    control: true
  - wait: {object: pod/job, that: '.status.containerStatuses[0] | (.state.terminated // .lastState.terminated).exitCode == 137'}
  - expect:
      object: pod/job
      that: '.status | [.phase, (.containerStatuses[0].state | keys[])] | IN(["Running", "running"], ["Failed", "terminated"])'
      within: 40s
