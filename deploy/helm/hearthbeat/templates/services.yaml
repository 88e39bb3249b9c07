{{- range $service := get (include "hearthbeat.calls" . | fromYaml) "gateway" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "hearthbeat.metadata" (list $ $service) | nindent 2 }}
spec:
  {{- /* Callers get every pod's address and take turns. A cluster IP would tie each to one pod. */}}
  clusterIP: None
  {{- /* gRPC skips a pod that is not listening, but asks DNS ever more rarely after an empty answer. */}}
  publishNotReadyAddresses: true
  selector: {{- include "hearthbeat.selector" (list $ $service) | nindent 4 }}
  ports:
    - {name: grpc, port: {{ $.Values.ports.grpc }}, targetPort: grpc}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "hearthbeat.metadata" (list . "gateway") | nindent 2 }}
  annotations: {{ toJson .Values.http.service.annotations }}
spec:
  type: {{ .Values.http.service.type }}
  selector: {{- include "hearthbeat.selector" (list . "gateway") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.http.service.port }}, targetPort: http}
{{- if not .Values.broker.hosts }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "hearthbeat.metadata" (list . "mqtt") | nindent 2 }}
  annotations: {{ toJson .Values.mqtt.service.annotations }}
spec:
  type: {{ .Values.mqtt.service.type }}
  selector: {{- include "hearthbeat.selector" (list . "nats") | nindent 4 }}
  ports:
    - {name: mqtt, port: {{ include "hearthbeat.mqttPort" . }}, targetPort: mqtt}
    {{- with include "hearthbeat.plainMqttPort" . }}
    {{- if ne . (include "hearthbeat.mqttPort" $) }}
    - {name: mqtt-plain, port: {{ . }}, targetPort: mqtt}
    {{- end }}
    {{- end }}
{{- end }}
