import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../../test/support/eventually.ts";
import { configMap, deployment, type KubeObject } from "../../test/support/objects.ts";
import { editConfig, filler, optedIn } from "./fleet.ts";
import { create, forRange, pathOf, type Site } from "./site.ts";

// Many Deployments in one namespace that share one ConfigMap.

export const shared = "shared";

export async function createSharers(
  site: Site,
  namespace: string,
  count: number,
  then?: (created: KubeObject) => Promise<void>,
): Promise<void> {
  await site.api.post("/api/v1/namespaces", { metadata: { name: namespace } });
  await create(site, namespace, configMap(shared, filler(4, 512)));
  const options = { annotations: optedIn, envFrom: [`ConfigMap/${shared}`] };
  await forRange(0, count, async (index) => {
    const created = await create(site, namespace, deployment(`app-${index}`, options));
    await then?.(created);
  });
}

/** Times are in whole seconds, and a pod of the write's own second might already have the config. */
export async function editAfterPods(site: Site, namespace: string): Promise<void> {
  await sleep(1000);
  await editConfig(site, namespace, shared);
}

export function allAvailable(site: Site, namespace: string): Promise<void> {
  const check = async (): Promise<void> => {
    await sleep(1000);
    const { items } = await site.api.get(pathOf("Deployment", namespace));
    if (!items.every(({ status }: KubeObject) => status.availableReplicas)) throw new Error("not all pods are ready");
  };
  return eventually(check, { timeout: 300_000 });
}
