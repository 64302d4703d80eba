# A claim has devices of two drivers. One driver prepares its device, the other fails once, and the kubelet
# tries both again. prepareResources (cm/dra/manager.go) appends each reply to what it has from the
# first try, so the runtime is given the first driver's device twice.
# Fixed in 1.37.0 by kubernetes#140274.
version: 1
title: A container gets each DRA device once, even if a driver had to be asked twice
link: https://github.com/kubernetes/kubernetes/pull/140274
node: {dra-devices: {gpu.example.com: 1, nic.example.com: 1}}
kubelet: {syncFrequency: 2s} # the wait before the second try
steps:
  - name: whichever driver is asked second fails
    fault: {method: NodePrepareResources, error: Internal, skip: 1, times: 1}
    trigger: true
  - apply:
      - apiVersion: resource.k8s.io/v1
        kind: ResourceClaim
        metadata: {name: both}
        spec:
          devices:
            requests:
              - {name: gpu, exactly: {deviceClassName: gpu.example.com}}
              - {name: nic, exactly: {deviceClassName: nic.example.com}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: train}
        spec:
          resourceClaims: [{name: both, resourceClaimName: both}]
          containers:
            - {name: main, image: crib.internal/host, command: [sleep, 1d], resources: {claims: [{name: both}]}}
  - wait: {trace: 'any(.kind == "call" and .method == "CreateContainer")'}
  - expect:
      trace: 'map(select(.kind == "call" and .method == "CreateContainer"))[0].message.config.CDIDevices | length == 2'
      within: 1s
