# When the kubelet cannot write a ConfigMap's volume, SetUpAt (volume/configmap/configmap.go) tears the volume down, even if
# this was only an update and a container is using it. The next try makes a new folder, but the container's mount is
# still of the deleted one, and stays empty. In the report the disk was full. Here a file is in the way of that one write.
version: 1
title: A running container keeps its ConfigMap's files when an update of them fails
link: https://github.com/kubernetes/kubernetes/issues/113242
kubelet: {syncFrequency: 2s}
steps:
  - run: kubectl create configmap settings --from-literal level=old
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        volumes: [{name: settings, configMap: {name: settings}}]
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d], volumeMounts: [{name: settings, mountPath: /settings}]}
  - wait: {object: pod/web, that: '.status.phase == "Running"'}
  - name: the next update will fail
    run: cd "$KUBELET_DIR"/pods/*/volumes/*configmap/settings && touch ..data_tmp
    trigger: true
  - run: kubectl patch configmap settings --patch '{"data":{"level":"new"}}'
  - wait: {object: events, that: 'any(.items[]; .reason == "FailedMount")'}
    trigger: true
  - name: the node has the new version
    wait: {run: 'grep -q new "$KUBELET_DIR"/pods/*/volumes/*configmap/settings/level'}
  - expect: {run: 'kubectl exec web -- cat /settings/level', for: 1s}
