image:
  repository: hearthbeat
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Give one of the two. The keys are those of `make deploy/.env`: SERVICE_TOKEN, STAFF_PASSWORD,
# NATS_SERVICE_PASSWORD, NATS_SYSTEM_PASSWORD, NATS_SIGNING_SEED, NATS_ISSUER, SECRET_KEY and, if
# you want them, STAFF_TOKEN, SMTP_URL and OIDC_CLIENT_SECRET.
secrets:
  existingSecret: ""
  values: {}

# Give one of the two. The keys are ingest, liveness, routines and gateway, and each holds the URL
# of a database of its own: postgresql://USER:PASSWORD@HOST/NAME.
databases:
  existingSecret: ""
  values: {}

# Of the first staff account, whose password is STAFF_PASSWORD.
staffEmail: admin@hearthbeat.local
retentionDays: 90
auditRetentionDays: 365
logLevel: info

# docs/maker/accounts.md explains these.
accounts:
  # Where browsers reach the console. Mail and an OpenID Connect provider need it.
  publicUrl: ""
  # The sender of mail. The server is the secret SMTP_URL.
  mailFrom: ""
  signUp: false
  oidc:
    issuer: ""
    clientId: ""
    name: ""
    signUp: false
  # What members may send their own notifications to, such as pover or ntfys://ntfy.sh.
  notificationServices: []
  corsOrigins: []

mqtt:
  # Required: the name that devices reach the broker by.
  host: ""
  # 0 stands for 8883 with TLS and 1883 without.
  port: 0
  # With TLS, also take plain connections, on this port. WLED and most ESP8266 firmware need it.
  # 0 for none.
  plainPort: 0
  # In front of the official NATS chart's pods. It exposes the MQTT port alone.
  service:
    type: LoadBalancer
    annotations: {}

broker:
  # The nodes of a NATS that you bring. Empty for the official NATS chart.
  hosts: []
  port: 4222
  # The number of nodes. Each stream is kept on up to three.
  replicas: 3
  # Streams that share the devices, and so the most ingest replicas that can read at once.
  partitions: 4
  streamMegabytes: 256

# Each names a Secret with tls.crt, tls.key and, but for mqtt, ca.crt. Empty for no TLS.
tls:
  mqtt:
    existingSecret: ""
  grpc:
    existingSecret: ""
    # The name in the certificate that all services share. Empty if it names each Service in full.
    serverName: ""
  # Between the services and the broker.
  nats:
    existingSecret: ""
  # The CA of the databases' certificates, as ca.crt alone. URLs then default to sslmode=verify-full.
  database:
    existingSecret: ""

ports:
  http: 8080
  grpc: 50051
  # gRPC health alone, and never TLS, which the kubelet's probe cannot speak.
  health: 50052

http:
  service:
    type: ClusterIP
    port: 80
    annotations: {}
  # Addresses or networks whose X-Forwarded-For is believed. Sign-in limits count by address.
  trustedProxies: []
  ingress:
    enabled: false
    className: ""
    host: ""
    tlsSecret: ""
    annotations: {}

drain:
  # A pod that is told to stop serves on for this long, while load balancers drop it.
  delaySeconds: 5
  # Then calls in progress have this long to finish.
  seconds: 20

networkPolicy:
  enabled: true
  # Peers that may reach each port. Empty lets everyone reach HTTP and MQTT.
  httpFrom: []
  mqttFrom: []
  # Your own callers of the internal API, beside the services.
  grpcFrom: []

telemetry:
  # An OTLP collector's HTTP address. Set other OTEL_* variables in `env`.
  endpoint: ""

# A PrometheusRule, for the Prometheus Operator.
alerts:
  enabled: false
  labels: {}

clusterDomain: cluster.local

# For every service. `services` overrides any of it for one.
defaults:
  replicas: 2
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 8
    cpuPercent: 70
  disruptionBudget:
    enabled: true
    maxUnavailable: 1
  resources:
    requests: {cpu: 250m, memory: 192Mi}
    limits: {memory: 768Mi}
  # NAME: a value, or a map with valueFrom.
  env: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

services:
  ingest: {}
  liveness: {}
  routines: {}
  gateway: {}
