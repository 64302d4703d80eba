# We found this by reading the kubelet's code, and know of no report.
# ParseEnv (util/env/env_util.go) returns at the first line that sets the key. So an override that is appended to a file of defaults
# has no effect, and nothing says so.
#
# Breaks: "Any env file supported by Kubernetes will produce the same environment variables as when interpreted by a POSIX-compliant bash"
#   (https://kubernetes.io/docs/tasks/inject-data-application/define-environment-variable-via-file/#env-file-syntax).
#   By KEP-3721, "the last occurrence takes precedence and overrides any previous values"
#   (https://github.com/kubernetes/enhancements/tree/master/keps/sig-node/3721-support-for-env-files).
# Against: none that we found. A repeated key is not among that page's unsupported forms.
version: 1
title: A variable that an env file sets twice gets the last value, as in a shell
feature-gates: {EnvFiles: true}
without: [storage, metrics, load-balancer]
steps:
  - run: kubectl create configmap input --from-literal DEFAULTS="LEVEL='info'"
    trigger: true
  - run: kubectl create configmap input --from-literal DEFAULTS="COLOR='never'"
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
            command: [sh, -c, 'printf "%s\n" "$DEFAULTS" "$OVERRIDES" >/config/app.env']
            envFrom: [{configMapRef: {name: input}}]
            env: [{name: OVERRIDES, value: "LEVEL='debug'"}]
            volumeMounts: [{name: config, mountPath: /config}]
        containers:
          - name: main
            image: crib.internal/host
            command: [sh, -c, 'echo "LEVEL=$LEVEL"; sleep 1d']
            env: [{name: LEVEL, valueFrom: {fileKeyRef: {volumeName: config, path: app.env, key: LEVEL}}}]
  - wait: {run: 'kubectl logs web -c main | grep LEVEL='}
  - expect: {run: 'kubectl logs web -c main | tee /dev/stderr | grep debug', within: 2s}
