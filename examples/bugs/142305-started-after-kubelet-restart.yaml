# A new kubelet works out a pod's status before it starts the pod's probe workers, and isContainerStarted
# (prober/prober_manager.go) takes "no worker" for "no startup probe". So a container that is still warming up counts as
# started, and its pod is Ready. 1.34 takes that back when the worker first runs. 1.37 keeps it, and never probes again.
# kubernetes#135795 is the same gap in the readiness probe.
version: 1
title: A pod that has not passed its startup probe stays unready through a restart of the kubelet
link: https://github.com/kubernetes/kubernetes/issues/142305
kubelet: {syncFrequency: 2s} # so that the control's kubelet works out the pod's status again too
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            startupProbe: {exec: {command: ["false"]}, periodSeconds: 3600}
  - wait: {object: pod/web, that: '.status.containerStatuses[0].state.running'}
  - do: kube-stop
    trigger: true
  - expect:
      object: pod/web
      that: '.status.containerStatuses[0] | [.started, .ready] == [false, false]'
      during: | # until the kubelet has shown, with another pod, that it is at work
        crib kube start kubelet && kubectl run later --image crib.internal/host -- sleep 1d &&
          kubectl wait pod/later --for condition=Ready --timeout 1m
      for: 10s
