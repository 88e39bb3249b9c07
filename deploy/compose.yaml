# The four services, PostgreSQL and one broker node on one machine. From the project's root:
#   make deploy/.env && docker compose --file deploy/compose.yaml up --build --detach
name: hearthbeat

x-service: &service
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}
    nats: {condition: service_started}

x-environment: &environment
  HEARTHBEAT_NATS_URL: nats://hearthbeat:${NATS_SERVICE_PASSWORD:?run make deploy/.env}@nats:4222
  HEARTHBEAT_SERVICE_TOKEN: ${SERVICE_TOKEN:?run make deploy/.env}
  HEARTHBEAT_GRPC_BIND: 0.0.0.0:50051
  HEARTHBEAT_INGEST_ADDRESS: dns:///ingest:50051
  HEARTHBEAT_LIVENESS_ADDRESS: dns:///liveness:50051
  HEARTHBEAT_ROUTINES_ADDRESS: dns:///routines:50051
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

services:
  ingest:
    <<: *service
    command: [serve, ingest]
    environment:
      <<: *environment
      HEARTHBEAT_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD}@postgres/ingest
      HEARTHBEAT_NATS_SYSTEM_URL: nats://system:${NATS_SYSTEM_PASSWORD}@nats:4222
      HEARTHBEAT_SIGNING_SEED: ${NATS_SIGNING_SEED:?run make deploy/.env}
      HEARTHBEAT_MQTT_URL: mqtt://${ADVERTISE:-127.0.0.1}:${MQTT_PORT:-1883}

  liveness:
    <<: *service
    command: [serve, liveness]
    environment:
      <<: *environment
      HEARTHBEAT_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD}@postgres/liveness

  routines:
    <<: *service
    command: [serve, routines]
    environment:
      <<: *environment
      HEARTHBEAT_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD}@postgres/routines

  gateway:
    <<: *service
    command: [serve, gateway]
    ports: ["${BIND:-127.0.0.1}:${HTTP_PORT:-8080}:8080"]
    environment:
      <<: *environment
      HEARTHBEAT_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD}@postgres/gateway
      HEARTHBEAT_HTTP_HOST: 0.0.0.0
      HEARTHBEAT_HTTP_PORT: 8080
      HEARTHBEAT_AUDIT_RETENTION_DAYS: ${AUDIT_RETENTION_DAYS:-365}
      HEARTHBEAT_SECRET_KEY: ${SECRET_KEY:-}
      HEARTHBEAT_STAFF_PASSWORD: ${STAFF_PASSWORD:?run make deploy/.env}
      HEARTHBEAT_PUBLIC_URL: ${PUBLIC_URL:-}
      HEARTHBEAT_SMTP_URL: ${SMTP_URL:-}
      HEARTHBEAT_MAIL_FROM: ${MAIL_FROM:-}
      HEARTHBEAT_OIDC_ISSUER: ${OIDC_ISSUER:-}
      HEARTHBEAT_OIDC_CLIENT_ID: ${OIDC_CLIENT_ID:-}
      HEARTHBEAT_OIDC_CLIENT_SECRET: ${OIDC_CLIENT_SECRET:-}
      HEARTHBEAT_OIDC_NAME: ${OIDC_NAME:-}
      HEARTHBEAT_OIDC_SIGN_UP: ${OIDC_SIGN_UP:-}
      HEARTHBEAT_SIGN_UP: ${SIGN_UP:-}
      HEARTHBEAT_NOTIFICATION_SERVICES: ${NOTIFICATION_SERVICES:-}
      HEARTHBEAT_CORS_ORIGINS: ${CORS_ORIGINS:-}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s

  # Add a hub in the console, put HUB_ID, HUB_PASSWORD and its routes in deploy/.env, and start
  # again with `--profile hub`. A broker on this machine is mqtt://host.docker.internal:1883.
  hub:
    <<: *service
    profiles: [hub]
    command: [hub]
    depends_on: []  # It runs its routines while the platform is away.
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes: ["hub:/var/lib/hearthbeat"]
    environment:
      HEARTHBEAT_DATA: /var/lib/hearthbeat
      HEARTHBEAT_PLATFORM: mqtt://${HUB_ID:-}:${HUB_PASSWORD:-}@nats:1883
      HEARTHBEAT_ZIGBEE2MQTT: ${ZIGBEE2MQTT:-}
      HEARTHBEAT_MQTT: ${DISCOVERY_MQTT:-}
      HEARTHBEAT_HOME_ASSISTANT: ${HOME_ASSISTANT:-}
      HEARTHBEAT_HOME_ASSISTANT_TOKEN: ${HOME_ASSISTANT_TOKEN:-}

  nats:
    image: nats:2.15-alpine
    command: [nats-server, --config, /etc/hearthbeat/nats.conf]
    restart: unless-stopped
    ports: ["${BIND:-127.0.0.1}:${MQTT_PORT:-1883}:1883"]
    volumes: ["./nats.conf:/etc/hearthbeat/nats.conf:ro", "broker:/data"]
    environment:
      SERVER_NAME: hearthbeat
      NATS_SERVICE_PASSWORD: ${NATS_SERVICE_PASSWORD}
      NATS_SYSTEM_PASSWORD: ${NATS_SYSTEM_PASSWORD:?run make deploy/.env}
      NATS_ISSUER: ${NATS_ISSUER:?run make deploy/.env}

  postgres:
    image: postgres:15
    restart: unless-stopped
    volumes:
      - ./databases.sql:/docker-entrypoint-initdb.d/databases.sql:ro
      - databases:/var/lib/postgresql/data
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make deploy/.env}
    healthcheck:
      # Over TCP, which opens only once the databases have been created.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 2s
      retries: 30

volumes:
  broker:
  databases:
  hub:
