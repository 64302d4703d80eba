# While a Job waits to replace a failed pod, manageJob (controller/job) reports that no pod is active. If another pod is ready,
# the API server refuses that status. So the failure is not counted, and its pod keeps its finalizer, until the back-off is over.
# Fixed in 1.37.0 by kubernetes#139457.
version: 1
title: A Job counts a failed pod during its back-off, while another pod is running
link: https://github.com/kubernetes/kubernetes/issues/139428
time: fast
without: [storage, metrics, load-balancer]
steps:
  - name: index 0 keeps failing, and index 1 runs
    apply:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: work}
      spec:
        completionMode: Indexed
        completions: 2
        parallelism: 2
        template: &pod
          spec:
            restartPolicy: Never
            containers: [{name: main, image: crib.internal/host, command: [sh, -c, 'test $JOB_COMPLETION_INDEX = 1 && sleep 1d']}]
    trigger: true
  - name: the control has only index 0
    apply: {apiVersion: batch/v1, kind: Job, metadata: {name: work}, spec: {completionMode: Indexed, completions: 1, template: *pod}}
    control: true
  - name: the sixth failure begins a back-off of 320 s
    wait: {object: pods, that: '.items | map(select(.status.phase == "Failed")) | length == 6', within: 8m}
  - expect: {object: job/work, that: '.status.failed == 6', within: 3m}
