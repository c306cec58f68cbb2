# Each change gets another one, so that the cluster shows which is deployed.
colour: red
broken: false
# The phase of a Job.
hook: ""
# A Widget, for which the test plays the operator.
operator: false
# The chart renders its own Namespace.
namespace: false
files:
  enabled: true
  annotations: {}
db:
  enabled: true
  name: db
  replicas: 1
  retention: {}
  annotations: {}
auth:
  enabled: true
  field: data
  annotations: {}
  # Left empty, each rendering makes up a new one.
  password: ""
  # With a host, the key url has that and the password, and the key address only that.
  host: ""
  # With this, the key htpasswd has its salted hash.
  adminPassword: ""
  # A second Secret with a random key.
  token: false
