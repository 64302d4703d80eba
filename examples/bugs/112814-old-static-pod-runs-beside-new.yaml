# A static pod's file changes while the kubelet is down. The new kubelet starts the new pod at once, but only HandlePodCleanups
# would stop the old one, and that does not run until every source of pods has answered, the API server among them.
# Both pods run meanwhile. If they are etcd, the old one keeps the ports, and the API server may never come back.
# Accepted: the report is closed, and what we could read does not say why.
version: 1
title: A static pod's old version is stopped after a restart of the kubelet, even with no API server
link: https://github.com/kubernetes/kubernetes/issues/112814
steps:
  - static: true
    apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: etcd}
      spec:
        terminationGracePeriodSeconds: 1
        containers: [{name: old, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {trace: 'any(.action == "started" and .containerName == "old")'}
  - do: kube-stop
  - {do: kube-stop, component: apiserver, trigger: true}
  - run: sed -i 's/\bold\b/new/' "$MANIFESTS/etcd.yaml"
  - do: kube-start
  - wait: {trace: 'any(.action == "started" and .containerName == "new")'}
  - expect: {trace: 'any(.action == "exited" and .containerName == "old")', within: 20s}
