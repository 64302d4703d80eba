# In a graceful shutdown, killPods (nodeshutdown/nodeshutdown_manager.go) waits for the pods to stop and for their volumes, but not
# for their statuses to reach the API server. Then the node goes down, and the pods whose status was still queued stay Running.
# A low limit on the kubelet's requests makes the race certain.
# Undecided: the report was closed while it waited for information. kubernetes#112443 names the same cause.
version: 1
title: The pods that a graceful shutdown has stopped are reported as ended before the node goes down
link: https://github.com/kubernetes/kubernetes/issues/109531
kubelet: {shutdownGracePeriod: 2m, kubeAPIQPS: 5, kubeAPIBurst: 1}
steps:
  - run: |
      for i in $(seq 10); do
        kubectl run web-$i --image crib.internal/host -- sh -c 'trap exit TERM; sleep 1d & wait' || exit
      done
  - name: one more pod stops as promptly as those
    run: kubectl run other --image crib.internal/host -- sh -c 'trap exit TERM; sleep 1d & wait'
    trigger: true
  - name: the control's takes 30 s, which keeps the node up
    run: kubectl run other --image crib.internal/host -- sh -c 'trap "" TERM; sleep 1d'
    control: true
  - wait: {object: pods, that: 'all(.items[]; .status.phase == "Running")', within: 2m}
  - run: crib node reboot --graceful --down-for 10m >/dev/null 2>&1 &
  - wait: {trace: 'any(.action == "inhibitor-released")', within: 2m}
  - expect:
      object: pods
      that: '[.items[] | select(.metadata.name != "other").status.phase] | length == 10 and all(IN("Succeeded", "Failed"))'
      within: 5s
