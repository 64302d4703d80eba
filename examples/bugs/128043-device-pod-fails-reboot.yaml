# After a reboot, a device plugin's own pod has yet to start when the kubelet admits the pods that have its devices.
# The device manager (cm/devicemanager/manager.go) knows of no healthy device yet, and admission has no
# "try later", so those pods fail for good with UnexpectedAdmissionError. A restart of the kubelet alone spares them.
version: 1
title: A pod with a device runs again after a reboot, once its plugin is back
link: https://github.com/kubernetes/kubernetes/issues/128043
node: {devices: {example.com/gpu: 1}}
kubelet: {syncFrequency: 2s} # how soon a correct kubelet tries the pod again
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: train}
      spec:
        containers:
          - {name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {example.com/gpu: 1}}}
  - wait: {object: pod/train, that: '.status.phase == "Running"'}
  - name: the plugin will come back later than the kubelet, as one in a pod does
    run: crib node device example.com/gpu stop
  - run: crib node reboot --power-cut
    trigger: true
  - run: crib kube restart kubelet
    control: true
  - name: events keep their order, so a new pod's come after the verdict on the old one
    run: kubectl run later --image crib.internal/host -- sleep 1d
  - wait: {object: events, that: 'any(.items[]; .involvedObject.name == "later" and .reason == "Started")'}
  - run: crib node device example.com/gpu start
  - expect: {run: kubectl exec train -- test -e /dev/example.com/gpu/0, within: 20s}
