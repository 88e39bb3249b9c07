{{/* What the services' pods and the migration's have in common. Takes the root and a service's values. */}}
{{- define "hearthbeat.pod" -}}
automountServiceAccountToken: false
{{- /* Kubernetes would turn the names of our Services into HEARTHBEAT_* variables. */}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{ pick (last .) "nodeSelector" "tolerations" "affinity" | toYaml }}
{{- end -}}

{{- define "hearthbeat.container" -}}
{{- $image := (first .).Values.image -}}
image: "{{ $image.repository }}:{{ $image.tag | default (first .).Chart.AppVersion }}"
imagePullPolicy: {{ $image.pullPolicy }}
resources: {{ toJson (last .).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{/* A container's env, from a map. Secrets come first, since values refer to them as $(NAME). */}}
{{- define "hearthbeat.envList" -}}
{{- range $name, $value := . }}
{{- if kindIs "map" $value }}
- {{ merge (dict "name" $name) $value | toJson }}
{{- end }}
{{- end }}
{{- range $name, $value := . }}
{{- if not (kindIs "map" $value) }}
- {{ dict "name" $name "value" (kindIs "string" $value | ternary $value (toJson $value)) | toJson }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes a Secret's name and a key. */}}
{{- define "hearthbeat.fromSecret" -}}
{{ dict "valueFrom" (dict "secretKeyRef" (dict "name" (first .) "key" (last .))) | toJson }}
{{- end -}}

{{/* Takes the root, a user and the variable that holds its password. */}}
{{- define "hearthbeat.natsUrls" -}}
{{- $root := first . -}}
{{- $scheme := empty $root.Values.tls.nats.existingSecret | ternary "nats" "tls" -}}
{{- $urls := list -}}
{{- range $host := $root.Values.broker.hosts | default (list (printf "%s-nats" (include "hearthbeat.name" $root))) -}}
{{- $urls = append $urls (printf "%s://%s:$(%s)@%s:%d" $scheme (index $ 1) (last $) $host (int $root.Values.broker.port)) -}}
{{- end -}}
{{- join "," $urls | quote -}}
{{- end -}}

{{/* Variables, as a map. What a database's URL says comes before them. */}}
{{- define "hearthbeat.databaseTrust" -}}
{{- if .Values.tls.database.existingSecret -}}
PGSSLMODE: verify-full
PGSSLROOTCERT: /etc/hearthbeat/database/ca.crt
{{- end -}}
{{- end -}}

{{/* A volume with a link's ca.crt alone. Takes the root and the link. */}}
{{- define "hearthbeat.caVolume" -}}
{{- with (get (first .).Values.tls (last .)).existingSecret -}}
- name: {{ last $ }}-tls
  secret:
    secretName: {{ quote . }}
    items: [{key: ca.crt, path: ca.crt}]
{{- end -}}
{{- end -}}

{{/* A service's variables, as a map. Takes the root and the service. */}}
{{- define "hearthbeat.env" -}}
{{- $root := first . -}}
{{- $service := last . -}}
{{- $secrets := include "hearthbeat.secretName" (list $root "secrets") -}}
{{- $broker := $root.Files.Get "files/broker.json" | fromJson -}}
{{- with $root.Values -}}
HEARTHBEAT_DATABASE_URL: {{ include "hearthbeat.fromSecret" (list (include "hearthbeat.secretName" (list $root "databases")) $service) }}
{{ include "hearthbeat.databaseTrust" $root }}
HEARTHBEAT_MIGRATE: false
HEARTHBEAT_RETENTION_DAYS: {{ int .retentionDays }}
HEARTHBEAT_LOG_LEVEL: {{ .logLevel }}
HEARTHBEAT_DRAIN_SECONDS: {{ int .drain.seconds }}

NATS_SERVICE_PASSWORD: {{ include "hearthbeat.fromSecret" (list $secrets "NATS_SERVICE_PASSWORD") }}
HEARTHBEAT_NATS_URL: {{ include "hearthbeat.natsUrls" (list $root $broker.serviceUser "NATS_SERVICE_PASSWORD") }}
HEARTHBEAT_STREAM_REPLICAS: {{ min 3 .broker.replicas }}
HEARTHBEAT_STREAM_MEGABYTES: {{ int .broker.streamMegabytes }}
{{- if .tls.nats.existingSecret }}
HEARTHBEAT_NATS_CA: /etc/hearthbeat/nats/ca.crt
{{- end }}

HEARTHBEAT_SERVICE_TOKEN: {{ include "hearthbeat.fromSecret" (list $secrets "SERVICE_TOKEN") }}
HEARTHBEAT_GRPC_BIND: "[::]:{{ .ports.grpc }}"
HEARTHBEAT_HEALTH_BIND: "[::]:{{ .ports.health }}"
{{- range $peer := get (include "hearthbeat.calls" $root | fromYaml) $service }}
HEARTHBEAT_{{ upper $peer }}_ADDRESS: dns:///{{ include "hearthbeat.name" $root }}-{{ $peer }}.{{ $root.Release.Namespace }}.svc.{{ $root.Values.clusterDomain }}:{{ $root.Values.ports.grpc }}
{{- end }}
{{- if .tls.grpc.existingSecret }}
HEARTHBEAT_GRPC_CERT: /etc/hearthbeat/grpc/tls.crt
HEARTHBEAT_GRPC_KEY: /etc/hearthbeat/grpc/tls.key
HEARTHBEAT_GRPC_CA: /etc/hearthbeat/grpc/ca.crt
HEARTHBEAT_GRPC_SERVER_NAME: {{ quote .tls.grpc.serverName }}
{{- end }}

{{- with .telemetry.endpoint }}
POD_NAME: {valueFrom: {fieldRef: {fieldPath: metadata.name}}}
OTEL_EXPORTER_OTLP_ENDPOINT: {{ quote . }}
OTEL_RESOURCE_ATTRIBUTES: service.instance.id=$(POD_NAME)
{{- end }}

{{- if eq $service "ingest" }}
NATS_SYSTEM_PASSWORD: {{ include "hearthbeat.fromSecret" (list $secrets "NATS_SYSTEM_PASSWORD") }}
HEARTHBEAT_NATS_SYSTEM_URL: {{ include "hearthbeat.natsUrls" (list $root $broker.systemUser "NATS_SYSTEM_PASSWORD") }}
HEARTHBEAT_SIGNING_SEED: {{ include "hearthbeat.fromSecret" (list $secrets "NATS_SIGNING_SEED") }}
HEARTHBEAT_MQTT_URL: "{{ empty .tls.mqtt.existingSecret | ternary "mqtt" "mqtts" }}://{{ required "Set mqtt.host to the name that devices reach the broker by." .mqtt.host }}:{{ include "hearthbeat.mqttPort" $root }}"
{{- with include "hearthbeat.plainMqttPort" $root }}
HEARTHBEAT_MQTT_PLAIN_URL: "mqtt://{{ $root.Values.mqtt.host }}:{{ . }}"
{{- end }}
HEARTHBEAT_PARTITIONS: {{ int .broker.partitions }}
{{- end }}

{{- if eq $service "gateway" }}
HEARTHBEAT_HTTP_HOST: 0.0.0.0
HEARTHBEAT_HTTP_PORT: {{ int .ports.http }}
HEARTHBEAT_AUDIT_RETENTION_DAYS: {{ int .auditRetentionDays }}
HEARTHBEAT_STAFF_EMAIL: {{ quote .staffEmail }}
HEARTHBEAT_STAFF_PASSWORD: {{ include "hearthbeat.fromSecret" (list $secrets "STAFF_PASSWORD") }}
HEARTHBEAT_SECRET_KEY: {valueFrom: {secretKeyRef: {name: {{ quote $secrets }}, key: SECRET_KEY, optional: true}}}
HEARTHBEAT_STAFF_TOKEN: {valueFrom: {secretKeyRef: {name: {{ quote $secrets }}, key: STAFF_TOKEN, optional: true}}}
HEARTHBEAT_SMTP_URL: {valueFrom: {secretKeyRef: {name: {{ quote $secrets }}, key: SMTP_URL, optional: true}}}
HEARTHBEAT_OIDC_CLIENT_SECRET: {valueFrom: {secretKeyRef: {name: {{ quote $secrets }}, key: OIDC_CLIENT_SECRET, optional: true}}}
{{- with .accounts }}
HEARTHBEAT_PUBLIC_URL: {{ quote .publicUrl }}
HEARTHBEAT_MAIL_FROM: {{ quote .mailFrom }}
HEARTHBEAT_SIGN_UP: {{ quote .signUp }}
HEARTHBEAT_OIDC_ISSUER: {{ quote .oidc.issuer }}
HEARTHBEAT_OIDC_CLIENT_ID: {{ quote .oidc.clientId }}
HEARTHBEAT_OIDC_NAME: {{ quote .oidc.name }}
HEARTHBEAT_OIDC_SIGN_UP: {{ quote .oidc.signUp }}
HEARTHBEAT_NOTIFICATION_SERVICES: {{ join "," .notificationServices | quote }}
HEARTHBEAT_CORS_ORIGINS: {{ join "," .corsOrigins | quote }}
{{- end }}
{{- with .http.trustedProxies }}
FORWARDED_ALLOW_IPS: {{ join "," . | quote }}
{{- end }}
{{- end }}
{{- end -}}
{{- end -}}
