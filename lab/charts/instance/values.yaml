image:
  repository: registry.example/odoo
  tag: "16.0"
replicas: 1
podAnnotations: {}
# Written to the instance's ConfigMap.
settings: {}
persistence:
  enabled: true
  size: 1Gi
  annotations: {}
# Name to configuration; one ConfigMap each.
addons: {}
# Further manifests, rendered as they are.
extraObjects: []
