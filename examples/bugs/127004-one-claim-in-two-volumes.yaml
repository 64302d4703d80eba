# The volume manager (volumemanager/cache) keeps one entry for each PersistentVolume of a pod, with room for one of the pod's
# names for it. A second volume with the same claim replaces that name, and the pod waits for ever for the first to be mounted.
# Fixed in 1.35.0 by kubernetes#122140.
version: 1
title: A pod starts when two of its volumes name the same claim
link: https://github.com/kubernetes/kubernetes/issues/127004
time: fast
without: [metrics, load-balancer]
steps:
  - apply:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        volumes: [&one {name: one, persistentVolumeClaim: {claimName: data}}, {name: two, persistentVolumeClaim: {claimName: data}}]
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d], volumeMounts: [{name: one, mountPath: /one}, {name: two, mountPath: /two}]}
    trigger: true
  - name: the control mounts one volume twice
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        volumes: [*one]
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d], volumeMounts: [{name: one, mountPath: /one}, {name: one, mountPath: /two}]}
    control: true
  - wait: {object: pod/web, that: '.status.containerStatuses'}
  - expect: {object: pod/web, that: '.status.phase == "Running"', within: 3m}
  - expect: {run: 'kubectl exec web -- sh -c "touch /one/file && test -e /two/file"'}
