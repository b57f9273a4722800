import { runningStatus } from "../../test/support/control-plane/kubelet/status.ts";
import type { KubeObject } from "../../test/support/objects.ts";
import { create, pathOf, type Site } from "./site.ts";

const [replicas, oldRevisions] = [3, 10];

/** Creates a Deployment as a chart and a year of releases leave it: about 9 KB, with 3 pods and 10 old ReplicaSets. */
export async function createLivedIn(site: Site, namespace: string, small: KubeObject): Promise<void> {
  const manifest = fleshedOut(small);
  const annotations = {
    ...manifest.metadata.annotations,
    "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify(manifest),
  };
  const owner = await create(site, namespace, { ...manifest, metadata: { ...manifest.metadata, annotations } });
  for (let revision = 1; revision <= oldRevisions; revision++) await createRevision(site, owner, revision, 0);
  await createRevision(site, owner, oldRevisions + 1, replicas);
  const status = {
    observedGeneration: 1000,
    replicas,
    updatedReplicas: replicas,
    readyReplicas: replicas,
    availableReplicas: replicas,
  };
  await site.api.patch(`${pathOf("Deployment", namespace, owner.metadata.name)}/status`, { status });
}

/** A ReplicaSet and its running pods. One with no pods is of an earlier release. */
export async function createRevision(
  site: Site,
  owner: KubeObject,
  revision: number,
  pods: number,
  isOld = pods === 0,
): Promise<void> {
  const { namespace } = owner.metadata;
  const template = structuredClone(owner.spec.template);
  if (isOld) template.spec.containers[0].image += `-${revision}`;
  const ownedBy = (
    { apiVersion, kind, metadata: { name, uid } }: KubeObject,
    suffix: number,
  ): KubeObject["metadata"] => ({
    name: `${name}-${suffix}`,
    labels: template.metadata.labels,
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
  });
  const replicaSet = await create(site, namespace, {
    apiVersion: "apps/v1",
    kind: "ReplicaSet",
    metadata: { ...ownedBy(owner, revision), annotations: { "deployment.kubernetes.io/revision": String(revision) } },
    spec: { replicas: pods, selector: owner.spec.selector, template },
  });
  for (let nth = 0; nth < pods; nth++) {
    const pod = await create(site, namespace, {
      apiVersion: "v1",
      kind: "Pod",
      metadata: ownedBy(replicaSet, nth),
      spec: template.spec,
    });
    const status = runningStatus(pod, "containerd://app", pod.metadata.creationTimestamp);
    await site.api.patch(`${pathOf("Pod", namespace, pod.metadata.name)}/status`, { status });
  }
}

function fleshedOut(small: KubeObject): KubeObject {
  const object = structuredClone(small);
  const { metadata, spec } = object.spec.template;
  const labels = Object.fromEntries(
    ["name", "instance", "component", "part-of"].map((key) => [`app.kubernetes.io/${key}`, object.metadata.name]),
  );
  const probe = { httpGet: { path: "/healthz", port: 8080 }, periodSeconds: 10 };
  object.metadata.labels = labels;
  object.spec.replicas = replicas;
  Object.assign(metadata.labels, labels);
  Object.assign(spec.containers[0], {
    env: Array.from({ length: 20 }, (_, nth) => ({
      name: `APP_SETTING_${nth}`,
      value: `https://service-${nth}.example.com:8443`,
    })),
    ports: [{ name: "http", containerPort: 8080 }],
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "256Mi" } },
    readinessProbe: probe,
    livenessProbe: probe,
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  });
  return object;
}
