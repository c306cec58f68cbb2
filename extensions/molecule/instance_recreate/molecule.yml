---
scenario:
  name: instance_recreate
