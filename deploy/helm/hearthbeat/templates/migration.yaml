{{- $databases := include "hearthbeat.secretName" (list . "databases") }}
{{- with .Values.databases.values }}
{{- /* A hook runs before the release's own Secret is written, so it needs a copy. */}}
{{- $databases = printf "%s-migrate" (include "hearthbeat.name" $) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "hearthbeat.metadata" (list $ "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
stringData: {{ toJson . }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "hearthbeat.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "hearthbeat.labels" . | nindent 8 }}
        {{- include "hearthbeat.selector" (list . "migrate") | nindent 8 }}
    spec:
      {{- include "hearthbeat.pod" (list . .Values.defaults) | nindent 6 }}
      restartPolicy: Never
      containers:
        {{- range $service, $own := include "hearthbeat.services" . | fromYaml }}
        {{- $url := include "hearthbeat.fromSecret" (list $databases $service) | fromJson }}
        - name: {{ $service }}
          {{- include "hearthbeat.container" (list $ $.Values.defaults) | nindent 10 }}
          args: [migrate, {{ $service }}]
          env: {{- include "hearthbeat.envList" (merge $own.env (dict "HEARTHBEAT_DATABASE_URL" $url) (include "hearthbeat.databaseTrust" $ | fromYaml)) | trim | nindent 12 }}
          {{- if $.Values.tls.database.existingSecret }}
          volumeMounts:
            - {name: database-tls, mountPath: /etc/hearthbeat/database, readOnly: true}
          {{- end }}
        {{- end }}
      {{- with include "hearthbeat.caVolume" (list . "database") }}
      volumes: {{- . | nindent 8 }}
      {{- end }}
