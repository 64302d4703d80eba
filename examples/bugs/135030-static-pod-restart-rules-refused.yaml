# The kubelet validates a static pod with empty options, as if every feature gate were off. So it refuses a manifest with
# restart rules that the API server accepts, and says so only in its log.
# Fixed in 1.35.0 by kubernetes#135031.
version: 1
title: A static pod may have restart rules, as any other pod may
link: https://github.com/kubernetes/kubernetes/issues/135030
feature-gates: {ContainerRestartRules: true}
steps:
  - name: write the manifest
    run: |
      cat >job.yaml <<END
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        containers:
          - name: main
            image: crib.internal/host
            command: [sleep, 1d]
            restartPolicy: Never
            restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}]
      END
  - run: mv job.yaml "$MANIFESTS"
    trigger: true
  - run: kubectl apply -f job.yaml
    control: true
  - expect: {trace: 'any(.method == "StartContainer")', within: 15s}
