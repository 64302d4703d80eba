#!/bin/bash
# The runtime stops answering, and the node turns NotReady. An open kubectl exec
# goes on, since its bytes never pass through the CRI socket.
source "$(dirname "$0")/lib.sh"
crib kube up >/dev/null
eval "$(crib env)"
kubectl run web --image=crib.internal/host -- sleep infinity
await '1/1 +Running' kubectl get pod web

coproc session { kubectl exec -i web -- cat; }
through_the_session() {
  local reply
  echo "$1" >&"${session[1]}"
  read -r -t 60 reply <&"${session[0]}"
  echo "the exec echoes: $reply"
}
through_the_session "before"

say "The runtime goes away. The kubelet takes up to 40 seconds to say so"
crib restart --down-for 10m
await ' NotReady ' kubectl get nodes
through_the_session "while the node is NotReady"
await 'Unavailable' kubectl exec web -- true

say "The runtime is back"
crib restart
await ' Ready ' kubectl get nodes
through_the_session "after"
