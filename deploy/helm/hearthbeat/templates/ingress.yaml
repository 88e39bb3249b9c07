{{- with .Values.http.ingress }}
{{- if .enabled }}
{{- $host := required "Set http.ingress.host." .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "hearthbeat.metadata" (list $ "gateway") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "hearthbeat.name" $ }}-gateway
                port: {name: http}
{{- end }}
{{- end }}
