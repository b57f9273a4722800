# Generated from scripts/deploy by `npm run generate`.
mode: true
image:
  repository: true
  tag: true
  digest: true
  pullPolicy: true
nameOverride: true
fullnameOverride: true
namespace: true
global:
  imageRegistry: true
  imagePullSecrets: true
options: true
cronjob: true
pin: true
pinSecrets: true
createPinPolicy: true
rerunJobs: true
eviction: true
flux: true
customKinds: true
allowReload: true
rules: true
operatorRoles: true
createKeySecret: true
createStateConfigMap: true
git:
  repo: true
  branch: true
  path: true
  secretName: true
  username: true
prometheusRule:
  enabled: true
  runbookUrl: true
  namespace: true
  labels: true
  annotations: true
reloader:
  autoReloadAll: true
  isArgoRollouts: true
  isOpenshift: true
  enableCSIIntegration: true
  ignoreSecrets: true
  ignoreConfigMaps: true
  ignoreJobs: true
  ignoreCronJobs: true
  reloadOnCreate: true
  reloadOnDelete: true
  reloadStrategy: true
  watchGlobally: true
  namespaces: true
  ignoreNamespaces: true
  namespaceSelector: true
  resourceLabelSelector: true
  logLevel: true
  logFormat: true
  enableMetricsByNamespace: true
  webhookUrl: true
  custom_annotations:
    auto: true
    configmap: true
    secret: true
    configmap_auto: true
    secret_auto: true
    search: true
    match: true
    ignore: true
    pausePeriod: true
    pauseTime: true
  enableHA: true
  syncAfterRestart: true
  readOnlyRootFileSystem: true
  matchLabels: true
  deployment:
    replicas: true
    revisionHistoryLimit: true
    labels: true
    annotations: true
    pod:
      annotations: true
    env:
      open: true
      secret: true
      field: true
      existing: true
    resources: true
    securityContext: true
    containerSecurityContext: true
    livenessProbe: true
    readinessProbe: true
    volumes: true
    volumeMounts: true
    nodeSelector: true
    affinity: true
    tolerations: true
    topologySpreadConstraints: true
    priorityClassName: true
    runtimeClassName: true
    schedulerName: true
    dnsConfig: true
    imagePullSecrets: true
    hostUsers: true
    automountServiceAccountToken: true
  rbac:
    enabled: true
    labels: true
  serviceAccount:
    create: true
    name: true
    labels: true
    annotations: true
  service: true
  podMonitor:
    enabled: true
    namespace: true
    labels: true
    annotations: true
    interval: true
    timeout: true
    scheme: true
    tlsConfig: true
    honorLabels: true
    relabelings: true
    metricRelabelings: true
    podTargetLabels: true
  serviceMonitor:
    enabled: true
    namespace: true
    labels: true
    annotations: true
    interval: true
    timeout: true
    scheme: true
    tlsConfig: true
    honorLabels: true
    relabelings: true
    metricRelabelings: true
    targetLabels: true
  podDisruptionBudget:
    enabled: true
    minAvailable: true
    maxUnavailable: true
  netpol:
    enabled: true
    from: true
    to: true
    ports: true
