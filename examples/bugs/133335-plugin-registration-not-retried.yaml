# GenerateRegisterPluginFunc (pluginmanager/operationexecutor) records a plugin as registered before it tells the plugin so, and keeps
# that record if the call fails. The reconciler then sees nothing left to do, so a driver that waits for the word never gets it.
# Fixed in 1.36.0 by kubernetes#133335.
version: 1
title: The kubelet registers a plugin again if it has failed to tell the plugin of its registration
link: https://github.com/kubernetes/kubernetes/pull/133335
time: fast
without: [storage, metrics, load-balancer]
node: {dra-devices: {gpu.example.com: 1}}
steps:
  - wait: {trace: 'any(.method == "NotifyRegistrationStatus" and .code == "OK")'}
  - fault: {name: lost, method: NotifyRegistrationStatus, error: Unavailable, times: 1}
    trigger: true
  - {do: restart-plugin, device: gpu.example.com}
  - {wait: {fault: lost}, trigger: true}
  - name: the plugin is told a second time, once for each of its starts
    expect: {trace: 'map(select(.method == "NotifyRegistrationStatus" and .code == "OK")) | length == 2', within: 30s}
