apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "shardwarden.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "shardwarden.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "shardwarden.name" . }}-peers
  replicas: {{ .Values.replicas }}
  # A node needs a quorum to become ready, so the pods must start together.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "shardwarden.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "shardwarden.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # Service link variables would share the prefix SHARDWARDEN_ with our settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drainDelaySeconds 15 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shardwarden
          image: {{ include "shardwarden.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --id=$(POD_NAME)
            - --data=/data
            - --listen=0.0.0.0:7400
            {{- if .Values.tls.secretName }}
            - --tls-cert=/etc/shardwarden/tls/tls.crt
            - --tls-key=/etc/shardwarden/tls/tls.key
            {{- end }}
            - --advertise=$(POD_NAME).{{ include "shardwarden.peers" . }}
            - --join={{ include "shardwarden.peers" . }}:7400
            {{- /* At most 3, so that growing past three restarts no node. */}}
            - --bootstrap-expect={{ min .Values.replicas 3 }}
            - --join-timeout=10m
            - --redis-file=/etc/shardwarden/redis/url
            - --drain-delay={{ .Values.drainDelaySeconds }}s
            - --log-format=json
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            # A variable, so that commands run with "kubectl exec" have it too.
            - name: SHARDWARDEN_SECRET_FILE
              value: /etc/shardwarden/cluster/secret
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 7400}
            - {name: grpc, containerPort: 7401}
            - {name: raft, containerPort: 7402}
            - {name: nats, containerPort: 7403}
            - {name: nats-route, containerPort: 7404}
          # Not /readyz: killing a node that waits for the others would only delay the quorum.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            # A rollout stops the next pod only once this one has been ready for six seconds.
            # minReadySeconds would not do: older releases ignore it for Parallel pods.
            successThreshold: 4
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: redis, mountPath: /etc/shardwarden/redis, readOnly: true}
            - {name: cluster-secret, mountPath: /etc/shardwarden/cluster, readOnly: true}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/shardwarden/tls, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: redis
          secret:
            secretName: {{ include "shardwarden.redisSecret" . | quote }}
            items:
              - {key: {{ quote .Values.redis.secretKey }}, path: url}
        - name: cluster-secret
          secret:
            secretName: {{ include "shardwarden.clusterSecret" . | quote }}
            items:
              - {key: {{ quote .Values.clusterSecret.secretKey }}, path: secret}
        {{- with .Values.tls.secretName }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "shardwarden.selector" . | nindent 20 }}
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
