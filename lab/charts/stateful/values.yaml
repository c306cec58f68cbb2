auth:
  username: app
  # Left empty, each rendering makes up a new one.
  password: ""
  existingSecret: ""
image: registry.example/app:1.0
web:
  replicas: 1
storage: 1Gi
