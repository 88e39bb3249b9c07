{{- if .Values.networkPolicy.enabled }}
{{- $calls := include "hearthbeat.calls" . | fromYaml }}
{{- range $service, $_ := $calls }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "hearthbeat.metadata" (list $ $service) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "hearthbeat.selector" (list $ $service) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if eq $service "gateway" }}
    - ports: [{port: {{ $.Values.ports.http }}}]
      from: {{ toJson $.Values.networkPolicy.httpFrom }}
    {{- else }}
    - ports: [{port: {{ $.Values.ports.grpc }}}]
      from:
        {{- range $caller, $called := $calls }}
        {{- if has $service $called }}
        - podSelector:
            matchLabels: {{- include "hearthbeat.selector" (list $ $caller) | nindent 14 }}
        {{- end }}
        {{- end }}
        {{- range $.Values.networkPolicy.grpcFrom }}
        - {{ toJson . }}
        {{- end }}
    {{- end }}
{{- end }}
{{- if not .Values.broker.hosts }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "hearthbeat.metadata" (list . "nats") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "hearthbeat.selector" (list . "nats") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ include "hearthbeat.mqttPort" . }}}]
      from: {{ toJson .Values.networkPolicy.mqttFrom }}
    - ports: [{port: {{ .Values.broker.port }}}]
      from:
        {{- range $service, $_ := $calls }}
        - podSelector:
            matchLabels: {{- include "hearthbeat.selector" (list $ $service) | nindent 14 }}
        {{- end }}
    {{- /* The nodes reach each other on any port. */}}
    - from:
        - podSelector:
            matchLabels: {{- include "hearthbeat.selector" (list . "nats") | nindent 14 }}
{{- end }}
{{- end }}
