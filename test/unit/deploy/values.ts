export const widgets = {
  group: "example.com",
  version: "v1",
  kind: "Widget",
  plural: "widgets",
  templatePath: "spec.template",
};

/** Every value that becomes a flag, in the forms that people write them. */
export const flagValues = {
  options: { "max-rollouts": 1000000, "halt-on-failure": false, workload: ["Deployment/a", "Deployment/b"] },
  customKinds: [widgets],
  reloader: {
    autoReloadAll: true,
    isArgoRollouts: true,
    enableCSIIntegration: true,
    ignoreSecrets: true,
    ignoreJobs: true,
    ignoreCronJobs: true,
    reloadOnCreate: false,
    reloadOnDelete: true,
    reloadStrategy: "env-vars",
    ignoreNamespaces: "kube-system, kube-public",
    namespaceSelector: "team in (a,b),tier:web",
    resourceLabelSelector: "!skip",
    logLevel: "warning",
    logFormat: "json",
    custom_annotations: Object.fromEntries(
      "auto configmap secret configmap_auto secret_auto search match ignore pausePeriod pauseTime"
        .split(" ")
        .map((key) => [key, `example.com/${key}`]),
    ),
  },
};

/** Values for the pod and for the built-in objects around it. */
export const podValues = {
  fullnameOverride: "reloader",
  global: { imageRegistry: "mirror.example.com", imagePullSecrets: ["first", { name: "second" }] },
  image: { repository: "platform/restamp", tag: 2 },
  reloader: {
    matchLabels: { release: "{{ .Release.Name }}" },
    webhookUrl: "https://hooks.example.com/T0/s3cret",
    enableMetricsByNamespace: true,
    deployment: {
      replicas: 2,
      labels: { version: 1, managed: true, "app.kubernetes.io/name": "other" },
      annotations: { note: 'in {{ .Release.Namespace }}: "yes"\nand more' },
      pod: { annotations: { "prometheus.io/scrape": true, "prometheus.io/port": 9090 } },
      env: {
        open: { ALERT_ON_RELOAD: true },
        secret: { ALERT_SINK: "slack", ANY_NAME: "s3cret" },
        field: { NODE: "spec.nodeName", POD_NAME: "metadata.name" },
        existing: { alerts: { ALERT_WEBHOOK_URL: "url" } },
      },
      resources: { limits: { memory: "100Mi" } },
      securityContext: { runAsUser: 65534 },
      nodeSelector: null,
      tolerations: [{ operator: "Exists" }],
      livenessProbe: { periodSeconds: 30 },
      volumes: [{ name: "scratch", emptyDir: { medium: "Memory" } }],
      volumeMounts: [{ name: "scratch", mountPath: "/tmp/" }],
    },
    serviceAccount: { name: null, annotations: { "example.com/role": "{{ .Release.Name }}-role" } },
    service: { port: 8080 },
    podDisruptionBudget: { enabled: true, minAvailable: "50%" },
    netpol: { enabled: true, from: [{ podSelector: { matchLabels: { app: "prometheus" } } }] },
  },
};
