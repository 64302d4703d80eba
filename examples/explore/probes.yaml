version: 1
title: A container that fails its liveness probe is replaced
cluster: false
kubelet: {syncFrequency: 2s}
invariants: all
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 2
        volumes: [{name: data, emptyDir: {}}]
        containers:
          - name: main
            image: crib.internal/host
            imagePullPolicy: IfNotPresent
            command: [sh, -c, 'mkdir /data/once && touch /tmp/stuck; exec sleep 1d'] # only the first one gets stuck
            volumeMounts: [{name: data, mountPath: /data}]
            startupProbe: {exec: {command: [test, -e, /data/once]}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 30}
            livenessProbe: {exec: {command: [test, "!", -e, /tmp/stuck]}, periodSeconds: 1, timeoutSeconds: 30}
            readinessProbe: {exec: {command: [test, "!", -e, /tmp/stuck]}, periodSeconds: 1, timeoutSeconds: 30}
  - expect: {object: pod/web, that: '.status.containerStatuses[0].ready'}
