{{- $config := (.Files.Get "files/broker.json" | fromJson).config }}
{{- if include "hearthbeat.plainMqttPort" . }}
{{- $_ := set $config "allow_non_tls" true }}
{{- end }}
{{- $variable := `"(\$[A-Z_]+)"` }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "hearthbeat.metadata" (list . "broker") | nindent 2 }}
data:
  {{- if .Values.broker.hosts }}
  {{- $_ := set $config "listen" (printf "0.0.0.0:%d" (int .Values.broker.port)) }}
  {{- $_ := set $config.mqtt "listen" (printf "0.0.0.0:%s" (include "hearthbeat.mqttPort" .)) }}
  {{- range $link, $listener := dict "mqtt" $config.mqtt "nats" $config }}
  {{- if (get $.Values.tls $link).existingSecret }}
  {{- $folder := printf "/etc/nats-certs/%s" $link }}
  {{- $_ := set $listener "tls" (dict "cert_file" (print $folder "/tls.crt") "key_file" (print $folder "/tls.key") "timeout" $config.authorization.timeout) }}
  {{- end }}
  {{- end }}
  {{- /* nats-server reads a variable only where it stands without quotes. */}}
  nats.conf: | {{- regexReplaceAll $variable (toPrettyJson $config) "${1}" | nindent 4 }}
  {{- else }}
  {{- /* The official chart takes the quotes off what stands between << and >>. */}}
  {{- $marked := regexReplaceAll $variable (toJson $config) `"<< ${1} >>"` | fromJson }}
  nats-values.yaml: |
    fullnameOverride: {{ include "hearthbeat.name" . }}-nats
    global:
      labels:
        app.kubernetes.io/part-of: {{ include "hearthbeat.name" . }}
    natsBox: {enabled: false}
    container:
      image: {tag: 2.15-alpine}
      env:
        {{- range list "NATS_SERVICE_PASSWORD" "NATS_SYSTEM_PASSWORD" "NATS_ISSUER" }}
        {{ . }}: {{ include "hearthbeat.fromSecret" (list (include "hearthbeat.secretName" (list $ "secrets")) .) }}
        {{- end }}
    podTemplate:
      configChecksumAnnotation: true
      topologySpreadConstraints:
        kubernetes.io/hostname: {maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
    config:
      cluster:
        enabled: {{ gt (int .Values.broker.replicas) 1 }}
        replicas: {{ .Values.broker.replicas }}
      jetstream:
        enabled: true
        merge: {{ omit $marked.jetstream "store_dir" | toJson }}
      {{- range $link, $port := dict "mqtt" (include "hearthbeat.mqttPort" .) "nats" .Values.broker.port }}
      {{ $link }}:
        port: {{ $port }}
        {{- if eq $link "mqtt" }}
        enabled: true
        merge: {{ omit $marked.mqtt "listen" | toJson }}
        {{- end }}
        {{- with (get $.Values.tls $link).existingSecret }}
        tls:
          enabled: true
          secretName: {{ quote . }}
          merge: {timeout: {{ $config.authorization.timeout }}}
        {{- end }}
      {{- end }}
      merge: {{- omit $marked "server_name" "listen" "jetstream" "mqtt" | toYaml | nindent 8 }}
  {{- end }}
