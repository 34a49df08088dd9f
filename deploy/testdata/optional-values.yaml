image: {pullSecrets: [{name: pull}]}
storage: {className: fast}
podMonitor: {enabled: true, labels: {release: monitoring}}
networkPolicy: {enabled: false}
extraArgs: [--on-store-failure=allow]
extraEnv: [{name: SHARDWARDEN_LOG_LEVEL, value: debug}]
extraVolumes: [{name: ca, configMap: {name: redis-ca}}]
extraVolumeMounts: [{name: ca, mountPath: /etc/ca}]
podAnnotations: {team: ops}
nodeSelector: {pool: games}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]
