{{/* Short enough for the longest suffix. */}}
{{- define "hearthbeat.name" -}}
{{- ternary .Release.Name (printf "%s-hearthbeat" .Release.Name) (contains "hearthbeat" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{- define "hearthbeat.labels" -}}
app.kubernetes.io/name: hearthbeat
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Takes the root and a component. The official NATS chart's pods match it as "nats". */}}
{{- define "hearthbeat.selector" -}}
app.kubernetes.io/part-of: {{ include "hearthbeat.name" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Takes the root and a suffix for the name. */}}
{{- define "hearthbeat.metadata" -}}
name: {{ include "hearthbeat.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "hearthbeat.labels" (first .) | nindent 2 }}
{{- end -}}

{{/* Who calls whom. It gives both the addresses and the network policies. */}}
{{- define "hearthbeat.calls" -}}
ingest: []
liveness: [ingest]
routines: [ingest, liveness]
gateway: [ingest, liveness, routines]
{{- end -}}

{{/* Each service's values, over the defaults. */}}
{{- define "hearthbeat.services" -}}
{{- range $service, $_ := include "hearthbeat.calls" . | fromYaml }}
{{ $service }}: {{ mergeOverwrite (deepCopy $.Values.defaults) (get $.Values.services $service | default dict) | toJson }}
{{- end }}
{{- end -}}

{{/* Takes the root and "secrets" or "databases". */}}
{{- define "hearthbeat.secretName" -}}
{{- $given := get (first .).Values (last .) -}}
{{- if eq (empty $given.existingSecret) (empty $given.values) -}}
{{- fail (printf "Set either %s.existingSecret or %s.values." (last .) (last .)) -}}
{{- end -}}
{{- $given.existingSecret | default (printf "%s-%s" (include "hearthbeat.name" (first .)) (last .)) -}}
{{- end -}}

{{- define "hearthbeat.mqttPort" -}}
{{- .Values.mqtt.port | default (empty .Values.tls.mqtt.existingSecret | ternary 1883 8883) -}}
{{- end -}}

{{/* Empty unless plain connections are taken beside TLS. A node has one MQTT listener, which then takes both. */}}
{{- define "hearthbeat.plainMqttPort" -}}
{{- if and .Values.tls.mqtt.existingSecret .Values.mqtt.plainPort -}}
{{- int .Values.mqtt.plainPort -}}
{{- end -}}
{{- end -}}
