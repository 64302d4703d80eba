version: 1
title: A rule restarts a container for one exit code, in a pod that must not restart
feature-gates: {ContainerRestartRules: true}
kubelet: {syncFrequency: 2s}
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        restartPolicy: Never
        terminationGracePeriodSeconds: 2
        volumes: [{name: data, emptyDir: {}}]
        containers:
          - name: main
            image: crib.internal/host
            imagePullPolicy: IfNotPresent
            command: [sh, -c, 'mkdir /data/once && exit 42; exit 0']
            volumeMounts: [{name: data, mountPath: /data}]
            restartPolicy: Never
            restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]
  - wait: {object: pod/job, that: '.status.phase | IN("Succeeded", "Failed")'}
