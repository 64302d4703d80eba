# While a ready node has no zone, the EndpointSlice controller removes every Service's hints, and its topology cache forgets those
# Services. When the label comes, checkNodeTopologyDistribution (controller/endpointslice) queues only the Services in that cache.
# So traffic crosses zones until something else makes the controller look at the Service.
# The report, which is closed, got such nodes from the change in kubernetes#123024. Here the label is simply added late.
version: 1
title: A Service gets its topology hints back once a new node has its zone label
link: https://github.com/kubernetes/kubernetes/issues/123401
nodes: {crib: {cpus: 8}, crib-2: {cpus: 8}}
time: fast
without: [storage, metrics, load-balancer]
steps:
  - run: kubectl label node crib topology.kubernetes.io/zone=a && kubectl label node crib-2 topology.kubernetes.io/zone=b
  - run: kubectl create deployment web --image crib.internal/host --replicas 2 -- sleep 1d
  - wait: {object: deployment/web, that: '.status.readyReplicas == 2'}
  - apply:
      apiVersion: v1
      kind: Service
      metadata: {name: web, annotations: {service.kubernetes.io/topology-mode: Auto}}
      spec: {selector: {app: web}, ports: [{port: 80}]}
  - wait: {object: endpointslices, that: &hinted '[.items[].endpoints[]?.hints | values] | length == 2'}
  - name: the control's new node has its zone from the start
    apply: {apiVersion: v1, kind: Node, metadata: {name: crib-3, labels: {topology.kubernetes.io/zone: b}}}
    control: true
  - name: add a node that is too small to upset the balance of the zones
    run: crib node add crib-3 --cpus 1
  - wait: {object: endpointslices, that: 'all(.items[].endpoints[]?; .hints == null)'}
    trigger: true
  - {do: fast-forward, by: 10s}
  - run: kubectl label node crib-3 topology.kubernetes.io/zone=b
    trigger: true
  - expect: {object: endpointslices, that: *hinted, within: 1m}
