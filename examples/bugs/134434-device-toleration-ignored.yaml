# The controller that evicts pods from tainted devices reads a claim's tolerations from its allocation. The scheduler's allocator
# (dynamic-resource-allocation/structured) obeys the tolerations of the request, but does not copy them there. So a pod is
# evicted for a taint that it tolerates.
# Fixed in 1.35.0 by kubernetes#134479.
version: 1
title: A pod whose claim tolerates a device's NoExecute taint is not evicted
link: https://github.com/kubernetes/kubernetes/issues/134434
without: [storage, metrics, load-balancer]
node: {dra-devices: {gpu.example.com: 1}}
feature-gates: {DRADeviceTaints: true} # on by default since 1.36
flags: {apiserver: [--runtime-config=resource.k8s.io/v1alpha3=true]} # with that gate, the scheduler of 1.34 waits for this API
kubelet: {syncFrequency: 2s} # it tries again soon, if the API server does not yet let it read a claim
steps:
  - wait: {object: resourceslices, that: '.items | length == 1'}
  - run: |
      kubectl patch $(kubectl get resourceslices -o name) --type json \
        -p '[{"op": "add", "path": "/spec/devices/0/taints", "value": [{"key": "example.com/hot", "effect": "NoExecute"}]}]'
    trigger: true
  - apply:
      - apiVersion: resource.k8s.io/v1
        kind: ResourceClaim
        metadata: {name: gpu}
        spec:
          devices:
            requests:
              - name: gpu
                exactly: {deviceClassName: gpu.example.com, tolerations: [{key: example.com/hot, operator: Exists, effect: NoExecute}]}
      - apiVersion: v1
        kind: Pod
        metadata: {name: train}
        spec:
          resourceClaims: [{name: gpu, resourceClaimName: gpu}]
          containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], resources: {claims: [{name: gpu}]}}]
  - wait: {object: pod/train, that: '. == null or .metadata.deletionTimestamp or .status.phase == "Running"'}
  - expect: {object: pod/train, that: '.status.phase == "Running" and .metadata.deletionTimestamp == null', for: 5s}
