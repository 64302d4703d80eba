#!/bin/bash
# RunPodSandbox times out, but the runtime has made the pod all the same. The
# kubelet cannot see it, tries again, and finds its own pod's name reserved.
source "$(dirname "$0")/lib.sh"
crib up >/dev/null

say "The faults"
crib fault apply reserved-name.yaml
crib fault list

say "A kubelet that gives RunPodSandbox 4 seconds"
crib kubelet --manifests pods -- --runtime-request-timeout=2s &>/dev/null &
kubelet=$!
await '<- RunPodSandbox.*(DeadlineExceeded|Canceled)' crib trace --no-follow
await '<- RunPodSandbox.*is reserved for' crib trace --no-follow

say "The kubelet looks at a pod again only when its state changes, so the cure is a restart"
crib fault clear
kill $kubelet
wait $kubelet || true
crib kubelet --manifests pods &>/dev/null &
await '<- StartContainer.*OK' crib trace --no-follow
