{{- range $service, $own := include "hearthbeat.services" . | fromYaml }}
{{- $selector := include "hearthbeat.selector" (list $ $service) }}
{{- $env := include "hearthbeat.env" (list $ $service) | fromYaml }}
{{- range $name, $value := $own.env }}{{ $_ := set $env $name $value }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "hearthbeat.metadata" (list $ $service) | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  {{- /* Callers must find a new pod before an old one goes, and cluster DNS keeps an answer for 30 s. */}}
  minReadySeconds: 30
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "hearthbeat.labels" $ | nindent 8 }}
        {{- $selector | nindent 8 }}
      annotations:
        {{- $checksum := list $.Values.secrets.values $.Values.databases.values | toJson | sha256sum }}
        {{- merge (dict "checksum/secrets" $checksum) $own.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "hearthbeat.pod" (list $ $own) | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $.Values.drain.delaySeconds $.Values.drain.seconds 10 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      containers:
        - name: {{ $service }}
          {{- include "hearthbeat.container" (list $ $own) | nindent 10 }}
          args: [serve, {{ $service }}]
          env: {{- include "hearthbeat.envList" $env | trim | nindent 12 }}
          ports:
            {{- if eq $service "gateway" }}
            - {name: http, containerPort: {{ $.Values.ports.http }}}
            {{- else }}
            - {name: grpc, containerPort: {{ $.Values.ports.grpc }}}
            {{- end }}
            - {name: health, containerPort: {{ $.Values.ports.health }}}
          startupProbe:
            grpc: {port: {{ $.Values.ports.health }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc: {port: {{ $.Values.ports.health }}}
            periodSeconds: 5
            timeoutSeconds: 3
            failureThreshold: 2
          livenessProbe:
            grpc: {port: {{ $.Values.ports.health }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: {{ $.Values.drain.delaySeconds }}}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- range $link, $tls := pick $.Values.tls "grpc" "nats" "database" }}
            {{- if $tls.existingSecret }}
            - {name: {{ $link }}-tls, mountPath: /etc/hearthbeat/{{ $link }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $.Values.tls.grpc.existingSecret }}
        - name: grpc-tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- range list "nats" "database" }}
        {{- include "hearthbeat.caVolume" (list $ .) | nindent 8 }}
        {{- end }}
{{- end }}
