# See docs/install.md#install-with-helm. values.schema.json is derived from this file: run `npm run generate` after a change.

# loop: a Deployment that also watches for changes. cronjob: a pass every minute, and no pod in between.
mode: loop # one of: loop, cronjob

# No image is published: build one, and name it here.
image:
  repository: restamp
  # The chart's appVersion if empty. With git.repo it gets the suffix -git, since only that variant has git.
  tag: "" # type: string, number
  # Wins over the tag. With git.repo, give the digest of the -git variant.
  digest: ""
  pullPolicy: IfNotPresent # one of: Always, IfNotPresent, Never

nameOverride: ""
fullnameOverride: ""
# The release's namespace if empty.
namespace: ""

global:
  # Goes in front of image.repository.
  imageRegistry: ""
  # Names, or objects with a name.
  imagePullSecrets: []

# Any flag, without its dashes. A list repeats the flag.
#   max-rollouts: 5
#   cooldown: 10m
options: {}

# Fields of the CronJob's spec, such as schedule, timeZone or suspend. Read in cronjob mode.
cronjob: {}

# Pins pods to versions of their config, and undoes a change that breaks a workload. See docs/pins.md.
pin: false
# Also keeps versions of the Secrets that have `restamp.io/pin: "true"`.
pinSecrets: false
# With pin, ships the PinTable resource and the policy that reads it. Turn it off for a second release in one cluster.
createPinPolicy: true
# Runs every Job and CronJob that has opted in when its config changes, as Reloader does.
rerunJobs: false

# Grants pods/eviction, which `restamp.io/strategy: evict` needs.
eviction: false
# Grants the listing of HelmReleases, for Flux hooks that share this account.
flux: false
# Custom resources with a pod template. Each gets its flag and its rights.
#   - { group: apps.kruise.io, version: v1alpha1, kind: CloneSet, plural: clonesets, templatePath: spec.template }
customKinds: []
# signal, http or both. It grants exec into every pod in scope: read docs/security.md first.
allowReload: []
# Central rules: `workloads`, `sources` and `checks`, as in docs/rules.md. An http check grants get on pods/proxy.
rules: {}
# Ships unbound roles for people who freeze and approve. See docs/on-call.md#rights.
operatorRoles: false
# Ships the empty Secret restamp-key. Turn it off for a second release in one namespace.
createKeySecret: true
# Ships the empty ConfigMaps restamp-state and restamp-history. Left empty, it follows createKeySecret.
createStateConfigMap: null # type: boolean

# Commits restarts instead of patching them, once repo is set. See docs/git.md#write-back.
git:
  repo: ""
  branch: main
  path: .
  # A Secret of yours: `identity` and `known_hosts` for SSH, or `token` for an https:// repo.
  secretName: restamp-git
  # Goes with the token.
  username: ""

# Alert rules for the Prometheus Operator.
prometheusRule:
  enabled: false
  # Where your copy of docs/on-call.md is served. Each rule's runbook_url is this and an anchor.
  runbookUrl: ""
  namespace: ""
  labels: {}
  annotations: {}

# These keys are those of Stakater Reloader's chart. Labels and annotations may hold templates.
reloader:
  autoReloadAll: false
  isArgoRollouts: false
  # Also on when Helm sees that the cluster serves DeploymentConfigs.
  isOpenshift: false
  enableCSIIntegration: false
  # Each of the four also takes the rights away.
  ignoreSecrets: false
  ignoreConfigMaps: false
  ignoreJobs: false
  ignoreCronJobs: false
  # Both are on unless set to false.
  reloadOnCreate: null # type: boolean
  reloadOnDelete: null # type: boolean
  # The default is annotations. evict also grants pods/eviction.
  reloadStrategy: default # one of: default, annotations, env-vars, evict

  # If false: Roles only, in the release's namespace and in `namespaces`.
  watchGlobally: true
  namespaces: [] # type: array, string
  # These two need watchGlobally.
  ignoreNamespaces: "" # type: array, string
  namespaceSelector: ""
  resourceLabelSelector: ""

  logLevel: info
  logFormat: ""
  enableMetricsByNamespace: false
  # Notifies instead of restarting. It is kept in a Secret.
  webhookUrl: ""

  # Other names for the annotations.
  custom_annotations:
    auto: ""
    configmap: ""
    secret: ""
    configmap_auto: ""
    secret_auto: ""
    search: ""
    match: ""
    ignore: ""
    pausePeriod: ""
    pauseTime: ""

  # Accepted, with nothing to switch: replicas always take turns, every pass catches up, and the root is read-only.
  enableHA: false
  syncAfterRestart: false
  readOnlyRootFileSystem: true

  # Added to every object and to the selector.
  matchLabels: {}

  # The pod's settings, in both modes.
  deployment:
    replicas: 1
    revisionHistoryLimit: 2
    labels: {}
    annotations: {}
    pod:
      annotations: {}
    env:
      # NAME: value
      open: {}
      # NAME: value, kept in a Secret
      secret: {}
      # NAME: a field path of the pod
      field: {}
      # A Secret's name: { NAME: key }
      existing: {}
    # Replaces the resources in files/pod.yaml.
    resources: {}
    # These four are merged over those in files/pod.yaml.
    securityContext: {}
    containerSecurityContext: {}
    livenessProbe: {}
    readinessProbe: {}
    volumes: []
    volumeMounts: []
    nodeSelector: {}
    affinity: {}
    tolerations: []
    topologySpreadConstraints: []
    priorityClassName: ""
    runtimeClassName: ""
    schedulerName: ""
    dnsConfig: {}
    imagePullSecrets: []
    hostUsers: null # type: boolean
    automountServiceAccountToken: null # type: boolean

  rbac:
    enabled: true
    labels: {}

  serviceAccount:
    create: true
    name: ""
    labels: {}
    annotations: {}

  # Any of port, labels, annotations, ipFamilyPolicy and ipFamilies creates a Service for the metrics.
  service: {}

  podMonitor:
    enabled: false
    namespace: ""
    labels: {}
    annotations: {}
    interval: ""
    timeout: ""
    scheme: ""
    tlsConfig: {}
    honorLabels: true
    relabelings: []
    metricRelabelings: []
    podTargetLabels: []

  # Brings the Service with it.
  serviceMonitor:
    enabled: false
    namespace: ""
    labels: {}
    annotations: {}
    interval: ""
    timeout: ""
    scheme: ""
    tlsConfig: {}
    honorLabels: true
    relabelings: []
    metricRelabelings: []
    targetLabels: []

  # maxUnavailable wins over minAvailable, and is 1 if neither is set.
  podDisruptionBudget:
    enabled: false
    minAvailable: null # type: integer, string
    maxUnavailable: null # type: integer, string

  netpol:
    enabled: false
    # Who may scrape the metrics. Anyone if empty.
    from: []
    # Where `ports` may be reached. Anywhere if empty. DNS is always allowed.
    to: []
    # Add the port of a Pushgateway, a proxy or Git over SSH.
    ports: [443, 6443]
