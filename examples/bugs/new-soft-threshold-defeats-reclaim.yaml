# We found this by reading the kubelet's code, and know of no report.
# After it has freed disk space, reclaimNodeLevelResources (eviction/eviction_manager.go) asks whether any threshold is still met,
# for any signal and whatever its grace period. So a soft threshold for memory, with an hour to go, makes the kubelet evict a pod
# for a disk that is no longer short.
#
# Breaks: pods are evicted if the attempts to reclaim "don't bring the eviction signal below the threshold", and for a soft threshold
#   "The kubelet does not evict pods until the grace period is exceeded"
#   (https://kubernetes.io/docs/concepts/scheduling-eviction/node-pressure-eviction/).
# Against: a comment there means to "evaluate all thresholds independently of their grace period". It gives no reason that fits another resource.
version: 1
title: No pod is evicted for disk once enough is reclaimed, while a soft memory threshold is in its grace period
node: {disk: 100Mi}
without: [storage, metrics, load-balancer]
kubelet:
  containerLogMaxSize: 50Mi
  evictionHard: {memory.available: null, nodefs.available: 50Mi}
  evictionSoft: {memory.available: 100Mi}
  evictionSoftGracePeriod: {memory.available: 1h}
steps:
  - name: a dead container with a large log # the kubelet deletes a log itself, while containerd may free a layer only later
    run: kubectl run job --image crib.internal/host --restart Never -- head -c 40M /dev/zero
  - run: kubectl run web --image crib.internal/host -- sleep 1d
  - wait: {object: pods, that: '[.items[].status.phase] == ["Succeeded", "Running"]'}
  - do: pressure-memory
    trigger: true
  - name: fill the disk past its threshold
    run: kubectl exec web -- sh -c 'head -c 20M /dev/zero >/junk'
  - name: the kubelet removes the dead container, which is more than enough
    wait: {trace: 'any(.method == "RemoveContainer" and .podName == "job" and .code == "OK")'}
  - expect: {object: events, that: '[.items[] | select(.reason == "Evicted").message] == []', for: 10s}
