# Kubernetes' dra-example-driver 0.4.0, with what its Helm chart gives the kubelet plugin by default.
version: 1
title: A pod gets a GPU of the example DRA driver, and gives it back
without: [storage, metrics, load-balancer]
kubelet: {syncFrequency: 2s}
invariants: all
steps:
  - apply:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: driver, namespace: kube-system}}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: driver}
        rules:
          - {apiGroups: [""], resources: [nodes], verbs: [get]}
          - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, list, watch]}
          - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [update]}
          - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [get, list, watch, create, update, patch, delete]}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: driver}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: driver}
        subjects: [{kind: ServiceAccount, name: driver, namespace: kube-system}]
      - apiVersion: resource.k8s.io/v1
        kind: DeviceClass
        metadata: {name: gpu.example.com}
        spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}
      - apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: driver, namespace: kube-system}
        spec:
          selector: {matchLabels: {app: driver}}
          template:
            metadata: {labels: {app: driver}}
            spec:
              priorityClassName: system-node-critical
              serviceAccountName: driver
              containers:
                - name: plugin
                  image: registry.k8s.io/dra-example-driver/dra-example-driver:v0.4.0
                  command: [dra-example-kubeletplugin]
                  securityContext: {privileged: true}
                  livenessProbe: {grpc: {port: 51515, service: liveness}}
                  env:
                    - {name: DRIVER_NAME, value: gpu.example.com}
                    - {name: CDI_ROOT, value: /var/run/cdi}
                    - {name: HEALTHCHECK_PORT, value: "51515"}
                    - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                    - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
                  volumeMounts:
                    - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
                    - {name: plugins, mountPath: /var/lib/kubelet/plugins}
                    - {name: cdi, mountPath: /var/run/cdi}
              volumes:
                - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
                - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins}}
                - {name: cdi, hostPath: {path: /var/run/cdi}}
  - wait: {object: resourceslices, that: '.items | length > 0'}
  - apply:
      - apiVersion: resource.k8s.io/v1
        kind: ResourceClaim
        metadata: {name: gpu}
        spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: user}
        spec:
          terminationGracePeriodSeconds: 1
          resourceClaims: [{name: gpu, resourceClaimName: gpu}]
          containers:
            - {name: main, image: crib.internal/host, command: [sh, -c, 'env | grep ^GPU_DEVICE && exec sleep 1d'], resources: {claims: [{name: gpu}]}}
  - wait: {object: pod/user, that: '.status.containerStatuses[0].ready'}
  - run: kubectl delete pod user --wait=false
  - wait: {object: pod/user, that: '. == null'}
