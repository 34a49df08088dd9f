{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "shardwarden.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shardwarden.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "shardwarden.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              {{- include "shardwarden.selector" . | nindent 14 }}
    {{- /* A rule with an empty "from" would allow everyone. */}}
    {{- with .Values.networkPolicy.clients }}
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - port: http
        - port: grpc
        - port: nats
    {{- end }}
{{- end }}
