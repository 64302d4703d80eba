apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: folders.example.com}
spec: {attachRequired: false}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: folders}
spec:
  selector: {matchLabels: {app: folders}}
  template:
    metadata: {labels: {app: folders}}
    spec:
      containers:
        - name: driver
          image: folders:dev
          args: []   # [--state=/var/lib/kubelet/plugins/folders.example.com/.state] mends the bug
          env: [{name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          securityContext: {privileged: true}
          volumeMounts:
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: state, mountPath: /run/folders.example.com}
      volumes:
        - {name: kubelet, hostPath: {path: /var/lib/kubelet, type: Directory}}
        - {name: state, hostPath: {path: /run/folders.example.com, type: DirectoryOrCreate}}
