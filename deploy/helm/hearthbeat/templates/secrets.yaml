{{- range $kind := list "secrets" "databases" }}
{{- with (get $.Values $kind).values }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "hearthbeat.metadata" (list $ $kind) | nindent 2 }}
data:
  {{- range $key, $value := . }}
  {{ $key }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
{{- end }}
