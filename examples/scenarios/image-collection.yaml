# The kubelet collects images as it starts, and then every 5 minutes. The built-in image is pinned, so this loads another.
# crib only hides a loaded image that the kubelet removes, so the trace is the place to look.
version: 1
title: An unused image is removed by the first collection after imageMaximumGCAge
time: fast
cluster: false
kubelet: {imageMaximumGCAge: 7m} # off by default
steps:
  - name: load an image that nothing uses
    run: |
      echo hello >greeting
      tar -cf layer.tar greeting
      echo '{"os": "linux", "rootfs": {"type": "layers", "diff_ids": ["sha256:'$(sha256sum layer.tar | cut -c -64)'"]}}' >config.json
      echo '[{"RepoTags": ["unused:1"], "Config": "config.json", "Layers": ["layer.tar"]}]' >manifest.json
      tar -cf - manifest.json config.json layer.tar | crib image load
  - {do: fast-forward, by: 9m}
  - name: it has outlasted the collection at 5 minutes, and its own seventh minute
    expect: {trace: 'all(.method != "RemoveImage")', within: 1s}
  - {do: fast-forward, by: 1m}
  - name: the collection at 10 minutes removes it
    expect: {trace: 'any(.method == "RemoveImage" and .caller == "kubelet" and .code == "OK")', within: 30s}
