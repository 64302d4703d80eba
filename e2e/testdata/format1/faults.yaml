version: 1
faults:
  - {method: RunPodSandbox, pod: web-*, delay: 3m, after: true, times: 2}
  - {method: StartContainer, container: app, error: Unavailable, message: away, rate: 0.25, seed: 7}
  - {method: CreateContainer, hold: true}
  - {method: Status, not-ready: network}
  - {method: Exec, refuse: websocket}
  - method: PortForward
    throttle: 64KiB
    cut-after: 1MB
