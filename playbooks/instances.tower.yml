---
# An inventory source. It lies here so that it finds the collection in a plain clone, and reads the environment.
plugin: gitops.lifecycle.tower
