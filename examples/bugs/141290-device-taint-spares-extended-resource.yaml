# A pod that asks for a DRA device as an extended resource gets a claim that only its status names. The controller that evicts
# pods from tainted devices (controller/devicetainteviction) looks at the claims in a pod's spec, so it leaves this pod on the device.
# Fixed in 1.37.2 by kubernetes#142492, a backport of kubernetes#142289.
version: 1
title: A device's NoExecute taint evicts a pod that has asked for the device as an extended resource
link: https://github.com/kubernetes/kubernetes/issues/141290
without: [storage, metrics, load-balancer]
node: {dra-devices: {gpu.example.com: 1}}
feature-gates: {DRADeviceTaints: true, DRAExtendedResource: true} # on by default since 1.36
flags: {apiserver: [--runtime-config=resource.k8s.io/v1alpha3=true]} # with that gate, the scheduler of 1.34 waits for this API
kubelet: {syncFrequency: 2s} # it tries again soon, if the API server does not yet let it read a claim
steps:
  - wait: {object: resourceslices, that: '.items | length == 1'}
  - apply:
      - apiVersion: resource.k8s.io/v1
        kind: DeviceClass
        metadata: {name: gpu}
        spec: {extendedResourceName: example.com/gpu}
      - apiVersion: v1
        kind: Pod
        metadata: {name: train}
        spec:
          containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {example.com/gpu: 1}}}]
    trigger: true
  - apply:
      - apiVersion: resource.k8s.io/v1
        kind: ResourceClaim
        metadata: {name: gpu}
        spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: train}
        spec:
          resourceClaims: [{name: gpu, resourceClaimName: gpu}]
          containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], resources: {claims: [{name: gpu}]}}]
    control: true
  - wait: {object: pod/train, that: '.status.phase == "Running"'}
  - run: kubectl exec train -- test -e /dev/gpu.example.com/0
  - run: |
      kubectl patch $(kubectl get resourceslices -o name) --type json \
        -p '[{"op": "add", "path": "/spec/devices/0/taints", "value": [{"key": "example.com/hot", "effect": "NoExecute"}]}]'
  - expect: {object: pod/train, that: '. == null or .metadata.deletionTimestamp', within: 15s}
