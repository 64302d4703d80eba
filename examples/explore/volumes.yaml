version: 1
title: A pod with several kinds of volume starts, and is deleted
kubelet: {syncFrequency: 2s}
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - apply:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: info}}
      - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: open-sesame}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: web}
        spec:
          terminationGracePeriodSeconds: 2
          volumes:
            - {name: settings, configMap: {name: settings}}
            - {name: login, secret: {secretName: login}}
            - {name: scratch, emptyDir: {medium: Memory}}
          containers:
            - name: main
              image: crib.internal/host
              imagePullPolicy: IfNotPresent
              command: [sh, -c, 'test -s /level && test -s /login/password && touch /cache/up && exec sleep 1d']
              volumeMounts:
                - {name: settings, mountPath: /level, subPath: level}
                - {name: login, mountPath: /login}
                - {name: scratch, mountPath: /cache, subPath: cache}
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - run: kubectl delete pod web --wait=false
  - wait: {object: pod/web, that: '. == null'}
