version: 1
title: A pod uses a volume, and gives it back
images: [./driver.tar]
without: [storage, metrics, load-balancer]
kubelet: {syncFrequency: 2s}
invariants: all
steps:
  - apply: {file: deploy/}
  - wait: {object: csinode/crib, that: '.spec.drivers | length == 1'}
  - apply:
      - {apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: open-sesame}}
      - apiVersion: v1
        kind: PersistentVolume
        metadata: {name: data}
        spec:
          capacity: {storage: 1Gi}
          accessModes: [ReadWriteOnce]
          claimRef: {namespace: default, name: data}
          csi: {driver: folders.example.com, volumeHandle: data, nodeStageSecretRef: {namespace: default, name: login}}
      - apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec: {volumeName: data, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - wait: {object: pvc/data, that: '.status.phase == "Bound"'}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: user}
      spec:
        terminationGracePeriodSeconds: 1
        volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], volumeMounts: [{name: data, mountPath: /data}]}]
  - wait: {object: pod/user, that: '.status.containerStatuses[0].ready'}
  - run: kubectl delete pod user --wait=false
  - wait: {object: pod/user, that: '. == null'}
  - wait: {object: node/crib, that: '.status.volumesInUse == null'}
