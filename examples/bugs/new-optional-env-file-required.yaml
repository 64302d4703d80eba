# We found this by reading the kubelet's code, and know of no report.
# makeEnvironmentVariables (kubelet_pods.go) returns any error of ParseEnv, even that the file does not exist, before it looks at
# "optional". So the container is never made: "couldn't parse env file". The test "should handle optional missing file or key"
# (test/e2e/common/node/file_key.go) tries only a missing key.
#
# Breaks: optional says "whether the file or its key must be defined. If the file or key does not exist, then the env var is not published"
#   (https://pkg.go.dev/k8s.io/api@v0.37.2/core/v1#FileKeySelector). For this case KEP-3721 has "Container starts and env vars are not populated"
#   (https://github.com/kubernetes/enhancements/tree/master/keps/sig-node/3721-support-for-env-files).
# Against: the rest of that field's comment speaks only of the key.
version: 1
title: A container starts when its optional env file does not exist
feature-gates: {EnvFiles: true}
without: [storage, metrics, load-balancer]
steps:
  - run: kubectl create configmap input --from-literal FILE=other.env
    trigger: true
  - run: kubectl create configmap input --from-literal FILE=app.env
    control: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        volumes: [{name: config, emptyDir: {}}]
        initContainers:
          - name: write
            image: crib.internal/host
            command: [sh, -c, 'touch /config/$FILE']
            envFrom: [{configMapRef: {name: input}}]
            volumeMounts: [{name: config, mountPath: /config}]
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            env: [{name: PROXY, valueFrom: {fileKeyRef: {volumeName: config, path: app.env, key: PROXY, optional: true}}}]
  - name: the kubelet has tried to make the container
    wait: {object: pod/web, that: '.status.containerStatuses[0].state | .running or .waiting.reason == "CreateContainerConfigError"'}
  - expect: {object: pod/web, that: '.status.containerStatuses[0].state.running', within: 5s}
