# The kubelet looks for pressure every 10 s, and counts evictionPressureTransitionPeriod from the last time that it saw any.
version: 1
title: A pressure's condition outlasts it by 5 minutes
time: fast
without: [storage, metrics, load-balancer]
steps:
  - do: pressure-memory
  - wait: {object: node/crib, that: &pressed 'any(.status.conditions[]; .type == "MemoryPressure" and .status == "True")'}
  - do: pressure-none
  - {do: fast-forward, by: 4m30s}
  - expect: {object: node/crib, that: *pressed, within: 1s}
  - expect: {object: node/crib, that: 'any(.status.conditions[]; .type == "MemoryPressure" and .status == "False")', within: 1m}
