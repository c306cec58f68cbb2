---
scenario:
  name: application_recreate
