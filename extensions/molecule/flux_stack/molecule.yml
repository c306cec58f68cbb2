---
scenario:
  name: flux_stack
