# EnsureExists (cm/pod_container_manager_linux.go) writes podPidsLimit into the pod's cgroup, and the CRI has no field for it.
# A container sees only its own cgroup, so a program that sizes itself by pids.max does not learn of the limit.
# Disputed: the limit is meant to be the pod's. A maintainer asked for that in kubernetes#57716, which would have set it on each
# container, and kubernetes#57973 made it so.
version: 1
title: A container finds podPidsLimit in its own pids.max
link: https://github.com/kubernetes/kubernetes/issues/131235
needs: [cgroup]
cluster: false
kubelet: {podPidsLimit: 100}
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        restartPolicy: Never
        containers:
          - {name: main, image: crib.internal/host, command: [sh, -c, 'cat /sys/fs/cgroup/pids.max >/dev/termination-log']}
    trigger: true
  - name: the control's container is privileged, and so can look at its pod's cgroup
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        restartPolicy: Never
        containers:
          - name: main
            image: crib.internal/host
            command: [sh, -c, 'cat /sys/fs/cgroup/kubepods/besteffort/pod*/pids.max >/dev/termination-log']
            securityContext: {privileged: true}
    control: true
  - wait: {object: pod/web, that: '.status.phase == "Succeeded"'}
  - expect: {object: pod/web, that: '.status.containerStatuses[0].state.terminated.message == "100\n"', within: 1s}
