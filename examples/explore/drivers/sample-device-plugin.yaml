# Kubernetes' sample device plugin, with what its own DaemonSet gives it.
version: 1
title: A pod gets a device of Kubernetes' sample plugin
without: [storage, metrics, load-balancer]
kubelet: {syncFrequency: 2s}
invariants: all
steps:
  - apply:
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: plugin, namespace: kube-system}
      spec:
        selector: {matchLabels: {app: plugin}}
        template:
          metadata: {labels: {app: plugin}}
          spec:
            priorityClassName: system-node-critical
            tolerations: [{operator: Exists}]
            containers:
              - name: plugin
                image: registry.k8s.io/e2e-test-images/sample-device-plugin:1.8.0
                env: [{name: PLUGIN_SOCK_DIR, value: /var/lib/kubelet/device-plugins}]
                securityContext: {privileged: true}
                volumeMounts:
                  - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
                  - {name: dev, mountPath: /dev}
                  - {name: cdi, mountPath: /var/run/cdi}
            volumes:
              - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
              - {name: dev, hostPath: {path: /dev}}
              - {name: cdi, hostPath: {path: /var/run/cdi}}
  - wait: {object: node/crib, that: '.status.allocatable["example.com/resource"] == "2"'}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: user}
      spec:
        terminationGracePeriodSeconds: 1
        containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], resources: {limits: {example.com/resource: 1}}}]
  - wait: {object: pod/user, that: '.status.phase | IN("Running", "Failed")'}
