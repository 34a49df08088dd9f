# Nodes find each other here, which they must do before they can be ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "shardwarden.name" . }}-peers
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shardwarden.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "shardwarden.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 7400, targetPort: http}
    - {name: grpc, port: 7401, targetPort: grpc}
    - {name: raft, port: 7402, targetPort: raft}
    - {name: nats-route, port: 7404, targetPort: nats-route}
---
# The Service for shards. It leads only to nodes that are ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "shardwarden.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shardwarden.labels" . | nindent 4 }}
spec:
  type: ClusterIP
  selector:
    {{- include "shardwarden.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 7400, targetPort: http}
    - {name: grpc, port: 7401, targetPort: grpc}
    - {name: nats, port: 7403, targetPort: nats}
