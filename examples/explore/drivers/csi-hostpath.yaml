# Kubernetes' csi-driver-host-path 1.18.0 beside its registrar and its provisioner, as in its "distributed" deployment.
# That one's liveness sidecar and its reports of capacity are left out.
version: 1
title: A pod gets a volume of the hostpath CSI driver, and gives it back
without: [storage, metrics, load-balancer]
kubelet: {syncFrequency: 2s}
invariants: all
steps:
  - apply:
      - {apiVersion: v1, kind: ServiceAccount, metadata: {name: driver}}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata: {name: driver}
        rules:
          - {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims, events], verbs: ["*"]}
          - {apiGroups: ["", storage.k8s.io], resources: [nodes, csinodes, storageclasses], verbs: [get, list, watch]}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: driver}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: driver}
        subjects: [{kind: ServiceAccount, name: driver, namespace: default}]
      - apiVersion: storage.k8s.io/v1
        kind: CSIDriver
        metadata: {name: hostpath.csi.k8s.io}
        spec: {attachRequired: false, podInfoOnMount: true, volumeLifecycleModes: [Persistent, Ephemeral]}
      - apiVersion: storage.k8s.io/v1
        kind: StorageClass
        metadata: {name: hostpath}
        provisioner: hostpath.csi.k8s.io
        volumeBindingMode: WaitForFirstConsumer
      - apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: driver}
        spec:
          selector: {matchLabels: {app: driver}}
          template:
            metadata: {labels: {app: driver}}
            spec:
              serviceAccountName: driver
              containers:
                - name: hostpath
                  image: registry.k8s.io/sig-storage/hostpathplugin:v1.18.0
                  args: [--endpoint=unix:///csi/csi.sock, --nodeid=$(NODE_NAME)]
                  env: &node [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
                  securityContext: {privileged: true}
                  volumeMounts:
                    - &socket {name: socket, mountPath: /csi}
                    - {name: pods, mountPath: /var/lib/kubelet/pods, mountPropagation: Bidirectional}
                    - {name: plugins, mountPath: /var/lib/kubelet/plugins, mountPropagation: Bidirectional}
                    - {name: data, mountPath: /csi-data-dir}
                    - {name: dev, mountPath: /dev}
                - name: registrar
                  image: registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.17.0
                  args: [--csi-address=/csi/csi.sock, --kubelet-registration-path=/var/lib/kubelet/plugins/csi-hostpath/csi.sock]
                  volumeMounts: [*socket, {name: registry, mountPath: /registration}]
                - name: provisioner
                  image: registry.k8s.io/sig-storage/csi-provisioner:v6.3.0
                  args: [--csi-address=/csi/csi.sock, --node-deployment, --strict-topology, --immediate-topology=false]
                  env: *node
                  volumeMounts: [*socket]
              volumes:
                - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/csi-hostpath, type: DirectoryOrCreate}}
                - {name: pods, hostPath: {path: /var/lib/kubelet/pods}}
                - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins}}
                - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
                - {name: data, hostPath: {path: /var/lib/csi-hostpath-data, type: DirectoryOrCreate}}
                - {name: dev, hostPath: {path: /dev}}
  - wait: {object: csinode/crib, that: '.spec.drivers | length == 1'}
  - apply:
      - apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: data}
        spec: {storageClassName: hostpath, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: user}
        spec:
          terminationGracePeriodSeconds: 1
          volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
          containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], volumeMounts: [{name: data, mountPath: /data}]}]
  - wait: {object: pod/user, that: '.status.containerStatuses[0].ready'}
  - run: kubectl delete pod user --wait=false
  - wait: {object: pod/user, that: '. == null'}
  - wait: {object: node/crib, that: '.status.volumesInUse == null'}
