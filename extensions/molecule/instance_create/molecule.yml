---
scenario:
  name: instance_create
