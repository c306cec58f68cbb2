---
scenario:
  name: platform_bootstrap
