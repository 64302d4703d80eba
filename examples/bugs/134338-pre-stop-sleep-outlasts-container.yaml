# A preStop hook of the kind "sleep" is a timer in the kubelet (runSleepHandler in lifecycle/handlers.go), and nothing
# ends it when the container exits. So a pod whose work is done stays Terminating for the rest of the sleep.
# An exec hook that runs "sleep", which this kind was made to replace, dies with its container.
version: 1
title: A deleted pod goes once its container has exited, even during a preStop sleep
link: https://github.com/kubernetes/kubernetes/issues/134338
steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        terminationGracePeriodSeconds: 600
        containers:
          - name: main
            image: crib.internal/host
            command: &work [sh, -c, 'until test -e /done; do sleep 0.1; done']
            lifecycle: {preStop: {sleep: {seconds: 500}}}
    trigger: true
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        terminationGracePeriodSeconds: 600
        containers:
          - {name: main, image: crib.internal/host, command: *work, lifecycle: {preStop: {exec: {command: [sleep, "500"]}}}}
    control: true
  - wait: {object: pod/job, that: '.status.phase == "Running"'}
  - run: kubectl delete pod job --wait=false
  - wait: {object: events, that: 'any(.items[]; .reason == "Killing")'}
  - name: the work ends during the hook, perhaps before crictl has its answer
    run: crictl exec $(crictl ps --quiet --name main) touch /done || true
  - wait: {trace: 'any(.action == "exited" and .containerName == "main")'}
  - expect: {object: pod/job, that: '. == null', within: 20s}
