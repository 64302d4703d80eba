apiVersion: v1
kind: Pod
metadata:
  name: hello
spec:
  terminationGracePeriodSeconds: 1
  containers:
  - name: hello
    image: crib.internal/host
    command: [sh, -c, 'echo "hello from $HOSTNAME"; exec sleep infinity']
    resources:
      limits: {memory: 64Mi, cpu: 500m}
