---
scenario:
  name: instance_delete
