---
# `make molecule` starts the lab and passes its addresses in the environment.
prerun: false
dependency:
  name: galaxy
  enabled: false
scenario:
  test_sequence: [prepare, converge, idempotence, verify]
