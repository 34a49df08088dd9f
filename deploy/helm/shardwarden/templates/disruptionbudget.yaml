apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "shardwarden.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shardwarden.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "shardwarden.selector" . | nindent 6 }}
