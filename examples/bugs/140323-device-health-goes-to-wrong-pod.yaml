# When a device's health changes, getPodAndContainerForDevice (cm/devicemanager/pod_devices.go) finds its pod by the device's id alone.
# Two plugins may use the same id, and then the order of a Go map decides which pod is synced. The other's status stays stale until
# its periodic sync, a minute later. The right pod may come first by chance, so the health changes six times.
# Fixed in 1.37.0 by kubernetes#140323.
version: 1
title: A pod's status shows at once that its device has failed, when another plugin has a device with the same id
link: https://github.com/kubernetes/kubernetes/pull/140323
without: [storage, metrics, load-balancer]
node: {devices: {example.com/gpu: 1, example.com/nic: 1}} # both have the id 0
feature-gates: {ResourceHealthStatus: true}
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: router}
      spec:
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {example.com/nic: 1}}}]
    trigger: true
  - wait: {object: pod/router, that: '.status.phase == "Running"'}
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: train}
      spec:
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {example.com/gpu: 1}}}]
  - wait: {object: pod/train, that: '.status.phase == "Running"'}
  - &fail {do: device-unhealthy, device: example.com/gpu}
  - &failed
    expect: {object: pod/train, that: '.status.containerStatuses[0].allocatedResourcesStatus[0].resources[0].health == "Unhealthy"', within: 10s}
  - &recover {do: device-healthy, device: example.com/gpu}
  - &recovered
    expect: {object: pod/train, that: '.status.containerStatuses[0].allocatedResourcesStatus[0].resources[0].health == "Healthy"', within: 10s}
  - *fail
  - *failed
  - *recover
  - *recovered
  - *fail
  - *failed
  - *recover
  - *recovered
