{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "shardwarden.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shardwarden.labels" . | nindent 4 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "shardwarden.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      authorization:
        credentials:
          name: {{ required "Prometheus needs a token with the role read: put it into a Secret under the key token, and set podMonitor.tokenSecretName" .Values.podMonitor.tokenSecretName | quote }}
          key: token
      {{- if .Values.tls.secretName }}
      scheme: https
      tlsConfig:
        {{- toYaml .Values.podMonitor.tlsConfig | nindent 8 }}
      {{- end }}
{{- end }}
