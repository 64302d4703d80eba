version: 1
title: A pod is resized in place, and then deleted
needs: [cgroup]
kubelet: {syncFrequency: 2s}
without: [storage, metrics, load-balancer]
invariants: all
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 2
        containers:
          - {name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d], resources: {limits: {cpu: 200m, memory: 32Mi}}}
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - run: |
      kubectl patch pod web --subresource resize --patch '{"spec": {"containers": [{"name": "main",
        "resources": {"requests": {"cpu": "300m", "memory": "64Mi"}, "limits": {"cpu": "300m", "memory": "64Mi"}}}]}}'
  - expect: {object: pod/web, that: '.status.containerStatuses[0].resources.limits == {cpu: "300m", memory: "64Mi"}'}
  - run: kubectl delete pod web --wait=false
  - wait: {object: pod/web, that: '. == null'}
