# PodTopologySpread (scheduler/framework/plugins/podtopologyspread) counts the old revision's pods with the new ones. The last old
# pod, on the smaller node, lets both new pods go to the bigger one, which scores better. Then it is deleted, and the skew is 2.
# Disputed: the docs on topology spread say that a constraint may no longer hold once pods are removed. To count each revision
# by itself they offer matchLabelKeys, which the control uses.
version: 1
title: A Deployment's pods are still spread over the nodes after a rolling update
link: https://github.com/kubernetes/kubernetes/issues/98215
nodes: {crib: {cpus: 2}, big: {cpus: 16}}
without: [storage, metrics, load-balancer]
steps:
  - apply:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        replicas: 2
        selector: &web {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            terminationGracePeriodSeconds: 1
            topologySpreadConstraints:
              - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: *web}
            containers: [{name: main, image: crib.internal/host, command: [sleep, 1d], resources: {requests: {cpu: 500m}}}]
  - wait: {object: deployment/web, that: '.status.readyReplicas == 2'}
  - wait: {object: pods, that: &spread '[.items[].spec.nodeName] | sort == ["big", "crib"]'}
  - {run: kubectl rollout restart deployment web, trigger: true}
  - name: the control's new revision counts only its own pods
    run: |
      kubectl patch deployment web --type json --patch '[
        {"op": "add", "path": "/spec/template/spec/topologySpreadConstraints/0/matchLabelKeys", "value": ["pod-template-hash"]}]'
    control: true
  - run: kubectl rollout status deployment web
  - wait: {object: pods, that: '.items | length == 2'}
  - expect: {object: pods, that: *spread, within: 2s}
