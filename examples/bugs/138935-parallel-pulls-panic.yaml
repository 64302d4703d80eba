# The kubelet guards its records of pulls with as many locks as maxParallelImagePulls says. NewStripedLockSet
# (images/pullmanager/locks.go) makes at most 31, but goes on picking one by a hash modulo the number that was asked for.
# So the kubelet crashes on an image whose name or id falls beyond the last lock.
# Fixed in 1.37.0 by kubernetes#138937.
version: 1
title: The kubelet can pull an image when maxParallelImagePulls is above 31
link: https://github.com/kubernetes/kubernetes/issues/138935
cluster: false
feature-gates: {KubeletEnsureSecretPulledImages: true} # on by default since 1.35
kubelet: {serializeImagePulls: false, maxParallelImagePulls: 31}
steps:
  - run: sed -i 's/31/100/' "$KUBELET_PATCH" && crib kube restart kubelet
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: main, image: crib.internal/host, imagePullPolicy: Always, command: [sleep, 1d]}]
  - name: the pod has started, or the kubelet has crashed
    wait: {run: 'grep -E "ContainerStarted|index out of range" "$KUBELET_LOG"'}
  - expect: {run: '! grep -A 12 "index out of range" "$KUBELET_LOG"', within: 1s}
  - expect: {object: pod/web, that: '.status.phase == "Running"'}
