# GarbageCollect (images/image_gc_manager.go) lists the unused images once, and then removes them one by one.
# It does not look again, so it removes an image that a pod has begun to use meanwhile.
version: 1
title: The kubelet does not collect the image of a container that starts during a collection
link: https://github.com/kubernetes/kubernetes/issues/123631
time: fast
cluster: false
kubelet: {imageMaximumGCAge: 3m} # off by default
steps:
  - name: let the kubelet collect the built-in image, like any other
    fault: {method: ListImages, caller: kubelet, edit: '.images[].pinned = false'}
  - apply: &web
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sleep, 1d]}]
  - name: the collection after 5 minutes sees it in use, so it will be the last to go
    do: fast-forward
    by: 6m
  - run: rm "$MANIFESTS"/*
  - name: load an image that nothing uses
    run: |
      echo hello >greeting
      tar -cf layer.tar greeting
      echo '{"os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:'$(sha256sum layer.tar | cut -c -64)'"]}}' >config.json
      echo '[{"RepoTags": ["unused:1"], "Config": "config.json", "Layers": ["layer.tar"]}]' >manifest.json
      tar -cf - manifest.json config.json layer.tar | crib image load
  - fault: {name: removal, method: RemoveImage, hold: true}
  - wait: {trace: 'any(.method == "RemovePodSandbox" and .code == "OK")', within: 2m}
  - {name: the control's pod is back before the next collection, apply: *web, control: true}
  - wait: {fault: removal, within: 5m}
  - {apply: *web, trigger: true}
  - wait: {trace: 'map(select(.method == "StartContainer" and .code == "OK")) | length == 2'}
  - clear: removal
  - expect:
      trace: |
        map(select(.kind == "call" and .method == "RemoveImage").message.image.image) as $removed
          | map(select(.kind == "call" and .method == "CreateContainer"))[-1].message.config.image.image | IN($removed[]) | not
      for: 10s
