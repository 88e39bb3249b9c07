{{- if .Values.alerts.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- $metadata := include "hearthbeat.metadata" (list . "alerts") | fromYaml }}
  {{- merge $metadata (dict "labels" .Values.alerts.labels) | toYaml | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
