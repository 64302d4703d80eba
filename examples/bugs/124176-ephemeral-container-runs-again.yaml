# computePodActions starts each ephemeral container that the runtime does not list, and never looks at the pod's status.
# So one that has ended runs again once it has been removed, by a clean-up job or by hand.
# Disputed: the report was triaged as accepted, but a maintainer then closed it, since removing a container is not supported.
version: 1
title: An ephemeral container that has ended does not run again
link: https://github.com/kubernetes/kubernetes/issues/124176
kubelet: {syncFrequency: 2s}
invariants: [restart-policy]
steps:
  - run: kubectl run web --image crib.internal/host -- sleep 1d
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - run: kubectl debug web --container debug --image crib.internal/host --profile general -- true
  - wait: {object: pod/web, that: '.status.ephemeralContainerStatuses[0].state.terminated'}
  - run: crictl rm $(crictl ps --all --quiet --name debug)
    trigger: true
  - expect:
      trace: 'map(select(.kind == "call" and .method == "StartContainer" and .containerName == "debug")) | length == 1'
      for: 10s
