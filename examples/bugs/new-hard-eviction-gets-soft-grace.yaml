# We found this by reading the kubelet's code, and know of no report.
# When a soft and a hard threshold are both met, synchronize (eviction/eviction_manager.go) takes the grace period from whichever
# comes first. They come out of a map, and byEvictionPriority (eviction/helpers.go) does not put the hard one first. So on a node that has
# no memory left, some pods get all of evictionMaxPodGracePeriod. That is left to chance, hence the ten pods.
# In kubernetes#123872 the kubelet does not see the hard threshold. Here it does.
#
# Breaks: "When a hard eviction threshold is met, the kubelet kills pods immediately without graceful termination"
#   (https://kubernetes.io/docs/concepts/scheduling-eviction/node-pressure-eviction/#hard-eviction-thresholds).
# Against: that page also promises the grace period if "the soft eviction threshold is met", and does not say which wins.
version: 1
title: A pod that is evicted while a hard threshold is met gets no grace period, even if a soft one is met too
without: [storage, metrics, load-balancer]
kubelet:
  evictionHard: {memory.available: 100Mi, pid.available: "100"}
  evictionSoft: {memory.available: 200Mi}
  evictionSoftGracePeriod: {memory.available: 100ms}
  evictionMaxPodGracePeriod: 30
steps:
  - run: kubectl create deployment web --replicas 10 --image crib.internal/host -- sh -c 'trap exit TERM; sleep 1d & wait'
  - wait: {object: deployment/web, that: '.status.readyReplicas == 10'}
  - name: cross both thresholds for memory
    do: pressure-memory
    trigger: true
  - name: cross a hard one alone
    do: pressure-pid
    control: true
  - name: every pod is evicted, or one has got the soft threshold's grace period
    wait:
      trace: 'map(select(.kind == "call" and .method == "StopContainer").message.timeout | tonumber) | length >= 10 or max > 2'
      within: 3m
  - name: the least that the kubelet ever gives is 2 s
    expect:
      trace: 'map(select(.kind == "call" and .method == "StopContainer").message.timeout | tonumber) | max <= 2'
      within: 1s
