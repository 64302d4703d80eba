# If the runtime fails the status of one container, the PLEG caches that error as the status of the whole pod. podWorkerLoop
# (pod_workers.go) gives up at that error before it syncs anything, even a deletion. So the pod's healthy containers run on
# past their grace period, and the kubelet never tries to stop any of them. Undecided: the report went stale.
version: 1
title: A deleted pod is stopped even if the runtime cannot give the status of one of its containers
link: https://github.com/kubernetes/kubernetes/issues/75065
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        terminationGracePeriodSeconds: 1
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d]}
          - {name: broken, image: crib.internal/host, command: [sleep, 1d]}
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - fault: {name: status, method: ContainerStatus, container: broken, caller: kubelet, error: Unknown}
    trigger: true
  - name: the container ends, so the kubelet asks for its status
    run: crictl stop $(crictl ps --quiet --name broken)
  - wait: {fault: status, hits: 2}
    trigger: true
  - run: kubectl delete pod web --wait=false
  - expect: {trace: 'any(.action == "exited" and .containerName == "main")', within: 20s}
