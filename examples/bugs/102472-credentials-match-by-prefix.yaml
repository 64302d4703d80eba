# The node has credentials for the repository team/app, and the kubelet sends them with a pull of team/app-of-others.
# URLsMatch (credentialprovider/keyring.go) compares the paths with strings.HasPrefix, and not by their parts.
# Disputed: the API's docs of matchImages, which that function serves too, say that the path "must be a prefix".
# The report is closed.
version: 1
title: A node's credentials for one repository are not used for another whose name starts the same
link: https://github.com/kubernetes/kubernetes/issues/102472
cluster: false
files:
  /var/lib/kubelet/config.json: |
    {"auths": {"registry.test/team/app": {"username": "team", "password": "made-up"}}}
steps:
  - name: there is no such registry, and only the request counts
    fault: {method: PullImage, error: NotFound}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: ours}, spec: {containers: [{name: main, image: registry.test/team/app}]}}
  - wait: {trace: 'any(.method == "PullImage" and .message.auth)'}
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: theirs}, spec: {containers: [{name: main, image: registry.test/team/app-of-others}]}}
    trigger: true
  - apply: {apiVersion: v1, kind: Pod, metadata: {name: theirs}, spec: {containers: [{name: main, image: registry.test/team/others}]}}
    control: true
  - wait: {trace: 'any(.kind == "call" and .method == "PullImage" and (.message.image.image | contains("others")))'}
  - name: only the team's own image is pulled with credentials
    expect:
      trace: 'map(select(.method == "PullImage" and .message.auth).message.image.image) | unique == ["registry.test/team/app:latest"]'
      within: 1s
