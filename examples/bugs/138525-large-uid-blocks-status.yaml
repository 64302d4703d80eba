# A pod's status gives each container's uid, as the runtime reports it. Linux allows uids up to 2^32 - 2, but the API server checks that
# field as it does runAsUser, which ends at 2^31 - 1 (apis/core/validation). It refuses the whole status, so a running pod stays Pending.
# A sandbox has too few ids to run such a user, so a fault gives the report's uid in the runtime's reply.
# Fixed in 1.37.0 by kubernetes#138574.
version: 1
title: A pod is reported as running when its container's uid is above 2147483647
link: https://github.com/kubernetes/kubernetes/issues/138525
without: [storage, metrics, load-balancer]
steps:
  - fault: {method: ContainerStatus, caller: kubelet, edit: '.status.user.linux.uid = 2319000000'}
    trigger: true
  - fault: {method: ContainerStatus, caller: kubelet, edit: '.status.user.linux.uid = 2147483647'}
    control: true
  - run: kubectl run web --image crib.internal/host -- sleep 1d
  - name: the kubelet has reported the container, or failed to
    wait: {run: 'kubectl get pod web | grep Running || grep "Failed to update status for pod.*user.linux.uid" "$KUBELET_LOG"'}
  - expect: {object: pod/web, that: '.status.phase == "Running" and .status.containerStatuses[0].user.linux.uid >= 2147483647', within: 12s}
