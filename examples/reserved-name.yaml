version: 1
faults:
  # The work is done, but the reply comes too late.
  - {method: RunPodSandbox, pod: hello-*, after: true, delay: 3m, times: 1}
  # As far as the kubelet can tell, there is no such pod.
  - {method: PodSandboxStatus, pod: hello-*, error: NotFound}
