# The claim of job.yaml, for a crib cluster. All its nodes see the same /tmp/findings, which is your machine's.
apiVersion: v1
kind: PersistentVolume
metadata: {name: findings}
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 1Gi}
  hostPath: {path: /tmp/findings, type: Directory}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: findings}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
  storageClassName: "" # a volume of the default class is on one node, and would draw every shard there
  volumeName: findings
