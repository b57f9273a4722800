import project from "../../package.json" with { type: "json" };

export const systemNamespace = "restamp-system";
export const metricsPort = 9090;

/** The component keeps the pods of Jobs out of the loop's selector, PodMonitor and disruption budget. */
export function labels(component?: string): Record<string, string> {
  return { "app.kubernetes.io/name": "restamp", ...(component && { "app.kubernetes.io/component": component }) };
}

export const container = {
  name: "restamp",
  // No image is published. Under this name only Docker's official images resolve, so nobody else can supply one.
  image: `restamp:${project.version}`,
  args: [] as string[],
  env: [
    { name: "POD_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
    { name: "POD_NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } } },
  ],
  resources: { requests: { cpu: "50m", memory: "128Mi" }, limits: { memory: "512Mi" } },
  securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  volumeMounts: [{ name: "tmp", mountPath: "/tmp" }],
};

const probe = (path: string): object => ({ httpGet: { path, port: "http" }, timeoutSeconds: 5 });

/** What the loop adds to the container. */
export const serving = {
  ports: [{ name: "http", containerPort: metricsPort }],
  livenessProbe: { ...probe("/healthz"), failureThreshold: 6 },
  readinessProbe: probe("/readyz"),
};

export const pod = {
  serviceAccountName: "restamp",
  // A Service called restamp would otherwise add RESTAMP_PORT and the like, which read as options.
  enableServiceLinks: false,
  // The image names a user by number. A uid here would be refused by OpenShift, which assigns its own.
  securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
  volumes: [{ name: "tmp", emptyDir: {} }],
};

export function podTemplate(component: string, containerFields: object, podFields: object = {}): object {
  return {
    metadata: { labels: labels(component) },
    spec: { ...podFields, ...pod, containers: [{ ...container, ...containerFields }] },
  };
}
