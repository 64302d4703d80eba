#!/bin/bash
# The registry is down, so the pod backs off. It recovers by itself once pulls work again.
source "$(dirname "$0")/lib.sh"
crib kube up >/dev/null
eval "$(crib env)"

say "Every pull fails"
crib fault add PullImage --error Unavailable --message 'the registry is down'
kubectl run web --image=crib.internal/host -- sleep infinity
await 'the registry is down' kubectl events --for pod/web
await 'Back-off pulling image' kubectl events --for pod/web

say "Pulls work again, and the kubelet retries when its back-off ends"
crib fault clear
await '1/1 +Running' kubectl get pod web
crib trace --no-follow --method PullImage
