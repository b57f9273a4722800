import { afterAll, beforeAll, inject, test as base } from "vitest";
import { shareConnectionsTo } from "../../../support/connection-pool.ts";
import {
  type ControlPlane,
  type ControlPlaneOptions,
  startControlPlane,
} from "../../../support/control-plane/start.ts";
import { anyFields, definition, type KubeObject } from "../../../support/objects.ts";
import { Sandbox } from "../../../support/sandbox.ts";

export const apiVersions: Record<string, string> = {
  Rollout: "argoproj.io/v1alpha1",
  DeploymentConfig: "apps.openshift.io/v1",
  SecretProviderClass: "secrets-store.csi.x-k8s.io/v1",
  SecretProviderClassPodStatus: "secrets-store.csi.x-k8s.io/v1",
  CloneSet: "apps.kruise.io/v1alpha1",
  Octopus: "example.com/v1",
  Sieve: "example.com/v1",
};

export const octopusFlag = "--custom-kind=example.com/v1/Octopus:spec.arms.pod";

const only = (properties: object) => ({ type: "object", properties });

function crd(kind: string, plural: string, schema?: object, subresources?: object): KubeObject {
  return definition(apiVersions[kind]!, kind, plural, schema, subresources);
}

const crds = [
  crd("Rollout", "rollouts", anyFields, { status: {} }),
  crd("DeploymentConfig", "deploymentconfigs", anyFields, { status: {} }),
  crd("SecretProviderClass", "secretproviderclasses"),
  crd("SecretProviderClassPodStatus", "secretproviderclasspodstatuses"),
  crd("CloneSet", "clonesets", anyFields, { status: {} }),
  crd("Octopus", "octopodes", anyFields, { status: {} }),
  // Like many generated schemas, it has no place for the annotations of its pod template.
  crd("Sieve", "sieves", only({ spec: only({ template: only({ metadata: { type: "object" }, spec: anyFields }) }) })),
];

/** `ns` is on a control plane of the file's own, since serving DeploymentConfigs changes what every pass reads. */
export function testWithCrds(options: ControlPlaneOptions = {}) {
  let plane: ControlPlane;
  beforeAll(async () => {
    plane = await startControlPlane({ binaries: inject("binaries"), ...options });
    const stopSharing = shareConnectionsTo(plane.cluster.server);
    const setup = await Sandbox.create(plane.cluster);
    await setup.apply(...crds);
    await Promise.all(Object.keys(apiVersions).map((kind) => setup.list(kind)));
    return stopSharing;
  });
  afterAll(() => plane.stop());
  // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's dependencies from this pattern
  return base.extend<{ ns: Sandbox }>({ ns: async ({}, use) => use(await Sandbox.create(plane.cluster)) });
}
