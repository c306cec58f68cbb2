---
# The lab writes the status in Flux's place. It readies one of OpenBao's pods every 5 s, so that takes 30 s in all.
flux_stack_common:
  repository: {name: kit, url: "oci://registry.example/kit"}
  disable_wait: true
  wait_for: workloads
  stall_timeout: 25
flux_stack_releases:
  - {name: openbao, chart: openbao, depends_on: [spire], values: {replicas: 6, secondsPerPod: 5}}
  - {name: nats-jetstream, chart: nats, depends_on: [spire]}
  - {name: spire, chart: spire, depends_on: [spire-crds]}
  - {name: spire-crds, chart: spire-crds}
