# The signal memory.available is the node's memory less its working set. Huge pages are part of the first and never of the
# second, so the summary (server/stats/summary.go) counts them as free. If they amount to more than the threshold,
# no pod is evicted before the ordinary memory runs out.
# Fixed in 1.37.0 by kubernetes#138127.
version: 1
title: A node is under memory pressure when little is left but huge pages
link: https://github.com/kubernetes/kubernetes/issues/137984
time: fast
without: [storage, metrics, load-balancer]
node: {memory: 2Gi, hugepages: {2Mi: 896}} # 256Mi is ordinary memory
steps:
  - name: a pod takes 100Mi, which leaves about 155Mi
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: cache}
      spec:
        terminationGracePeriodSeconds: 1
        containers:
          - name: main
            image: crib.internal/host
            command: [sh, -c, 'dd if=/dev/zero bs=100M count=1 | { head -c 1 >/dev/null && touch /full && sleep 1d; }']
            readinessProbe: {exec: {command: [test, -e, /full]}, periodSeconds: 1}
  - wait: {object: pod/cache, that: '.status.containerStatuses[0].ready'}
  - wait: {object: node/crib, that: 'any(.status.conditions[]; .type == "MemoryPressure" and .status == "False")'}
  - run: crib kube restart kubelet -- '--eviction-hard=memory.available<200Mi'
    trigger: true
  - name: the control adds the huge pages to the threshold
    run: crib kube restart kubelet -- '--eviction-hard=memory.available<1992Mi'
    control: true
  - name: the kubelet, which looks every 10 s, reports pressure
    expect: {object: node/crib, that: 'any(.status.conditions[]; .type == "MemoryPressure" and .status == "True")', within: 45s}
