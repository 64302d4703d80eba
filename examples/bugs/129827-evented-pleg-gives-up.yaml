# When the stream of container events breaks, watchEventsChannel tries five times with no pause between. Even a short
# restart of the runtime outlasts that, and the kubelet polls instead until it is restarted itself.
version: 1
title: The kubelet listens for container events again after the runtime restarts
link: https://github.com/kubernetes/kubernetes/issues/129827
cluster: false
feature-gates: {EventedPLEG: true}
steps:
  - wait: {trace: 'any(.method == "GetContainerEvents")'}
  - fault: {method: Status, do: restart-runtime, down-for: 1s, times: 1}
    trigger: true
  - wait: {trace: 'any(.action == "restart-runtime")'}
    trigger: true
  - name: the runtime answers
    wait: {run: crictl version}
  - name: a stream was opened after the runtime last started
    expect:
      trace: 'map(select(.action == "restart-runtime" or .method == "GetContainerEvents")) | last.kind == "call"'
      within: 15s
