{{/* 52 characters leave room for what Kubernetes appends to a StatefulSet's name. */}}
{{- define "shardwarden.name" -}}
{{- $name := ternary .Release.Name (printf "%s-shardwarden" .Release.Name) (contains "shardwarden" .Release.Name) -}}
{{- if gt (len $name) 52 -}}
{{- fail (printf "the release's name is too long: %s has more than 52 characters" $name) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{/* The DNS name of all nodes, ready or not. */}}
{{- define "shardwarden.peers" -}}
{{ include "shardwarden.name" . }}-peers.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end -}}

{{- define "shardwarden.selector" -}}
app.kubernetes.io/name: shardwarden
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "shardwarden.labels" -}}
{{ include "shardwarden.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{- define "shardwarden.image" -}}
{{- $how := "no image is published: build deploy/Dockerfile, push it, and set image.repository and image.tag" -}}
{{ required $how .Values.image.repository }}:{{ required $how .Values.image.tag }}
{{- end -}}

{{- define "shardwarden.redisSecret" -}}
{{- $how := "the nodes need a Redis: run kubectl create secret generic shardwarden-redis --from-literal=url=redis://HOST:6379 and set redis.secretName=shardwarden-redis" -}}
{{ required $how .Values.redis.secretName }}
{{- end -}}

{{- define "shardwarden.clusterSecret" -}}
{{- $how := "the nodes need a cluster secret: run kubectl create secret generic shardwarden-secret --from-literal=secret=$(shardwarden secret new) and set clusterSecret.secretName=shardwarden-secret" -}}
{{ required $how .Values.clusterSecret.secretName }}
{{- end -}}
