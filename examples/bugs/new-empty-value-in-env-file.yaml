# We found this by reading the kubelet's code, and know of no report.
# ParseEnv (util/env/env_util.go) returns "" both for a key that is missing and for KEY=''. makeEnvironmentVariables (kubelet_pods.go)
# takes both for missing, so the container is never made: 'environment variable key "PROXY" not found in file'.
# 1.34.3 passes only because it keeps the quotes as part of the value.
#
# Breaks: "Any env file supported by Kubernetes will produce the same environment variables as when interpreted by a POSIX-compliant bash"
#   (https://kubernetes.io/docs/tasks/inject-data-application/define-environment-variable-via-file/#env-file-syntax).
# Against: none that we found. The parser's own tests accept an empty value.
version: 1
title: A container starts when a key in its env file has an empty value
feature-gates: {EnvFiles: true}
without: [storage, metrics, load-balancer]
steps:
  - run: kubectl create configmap input --from-literal VALUE=
    trigger: true
  - run: kubectl create configmap input --from-literal VALUE=squid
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
            command: [sh, -c, "echo \"PROXY='$VALUE'\" >/config/app.env"]
            envFrom: [{configMapRef: {name: input}}]
            volumeMounts: [{name: config, mountPath: /config}]
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            env: [{name: PROXY, valueFrom: {fileKeyRef: {volumeName: config, path: app.env, key: PROXY}}}]
  - name: the kubelet has tried to make the container
    wait: {object: pod/web, that: '.status.containerStatuses[0].state | .running or .waiting.reason == "CreateContainerConfigError"'}
  - expect: {object: pod/web, that: '.status.containerStatuses[0].state.running', within: 5s}
