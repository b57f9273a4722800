import { randomBytes, randomUUID } from "node:crypto";
import { configMap, deployment, type KubeObject, secret } from "../../test/support/objects.ts";
import { create, forRange, pathOf, type Site } from "./site.ts";

export const optedIn = { "reloader.stakater.com/auto": "true" };
const perNamespace = 50;

/** Creates a Deployment, and whatever goes with it. */
type Deploy = (namespace: string, object: KubeObject) => Promise<unknown>;

/** Deployments with a 2 KB ConfigMap and a 1 KB Secret each, fifty to a namespace. It only ever grows. */
export class Fleet {
  size = 0;
  /** The workloads before this index have not opted in, apart from those that `only` chose. */
  #quiet = 0;
  readonly #edited = new Set<number>();

  constructor(
    readonly site: Site,
    private readonly deploy: Deploy = (namespace, object) => create(site, namespace, object),
  ) {}

  /** With `only`, just that many of the new workloads opt in, spread evenly. */
  async growTo(size: number, only?: number): Promise<void> {
    const { site, size: before } = this;
    const chosen = Array.from({ length: only ?? 0 }, (_, nth) => before + Math.floor((nth * (size - before)) / only!));
    await forRange(Math.ceil(before / perNamespace), Math.ceil(size / perNamespace), (index) =>
      site.api.post("/api/v1/namespaces", { metadata: { name: placeOf(index * perNamespace).namespace } }),
    );
    await forRange(before, size, async (index) => {
      const { namespace, name } = placeOf(index);
      const annotations = only === undefined || chosen.includes(index) ? optedIn : undefined;
      await create(site, namespace, configMap(name, filler(4, 512)));
      await create(site, namespace, secret(name, filler(2, 512)));
      const envFrom = [`ConfigMap/${name}`, `Secret/${name}`];
      await this.deploy(namespace, deployment(name, { annotations, envFrom }));
    });
    this.size = size;
    if (only !== undefined) this.#quiet = size;
  }

  async optAllIn(): Promise<void> {
    await forRange(0, this.#quiet, (index) => {
      const { namespace, name } = placeOf(index);
      return this.site.api.patch(pathOf("Deployment", namespace, name), { metadata: { annotations: optedIn } });
    });
    this.#quiet = 0;
  }

  edit(index: number): Promise<unknown> {
    this.#edited.add(index);
    const { namespace, name } = placeOf(index);
    return editConfig(this.site, namespace, name);
  }

  /** Takes the stamps off the workloads whose config was edited, so that no restart is pending for it any more. */
  async forgetEdits(): Promise<void> {
    const metadata = { annotations: { "restamp.io/stamp": null } };
    for (const { namespace, name } of [...this.#edited].map(placeOf)) {
      await this.site.api.patch(pathOf("Deployment", namespace, name), { metadata });
    }
    // Restamp would put an erased stamp back from its copy.
    await this.site.api.patch(pathOf("ConfigMap", "default", "restamp-state"), { data: { stamps: null } });
    this.#edited.clear();
  }

  async addHelmReleases(count: number): Promise<void> {
    await forRange(0, count, (index) => {
      const { namespace, name } = placeOf(Math.floor((index * this.size) / count));
      const release = secret(`sh.helm.release.v1.${name}.v${index + 1}`, filler(1, 100_000), {
        type: "helm.sh/release.v1",
      });
      return create(this.site, namespace, release);
    });
  }
}

export function placeOf(index: number): { namespace: string; name: string } {
  return { namespace: `team-${Math.floor(index / perNamespace)}`, name: `app-${index}` };
}

export function editConfig({ api }: Site, namespace: string, name: string): Promise<unknown> {
  return api.patch(pathOf("ConfigMap", namespace, name), { data: { KEY_0: randomUUID().padEnd(512, "x") } });
}

export async function writeUnusedSources(site: Site, namespace = "default"): Promise<void> {
  for (const make of [configMap, secret]) await create(site, namespace, make(`unused-${randomUUID()}`, filler(1, 512)));
}

/** Random, so that a client gains nothing by asking for compression. */
export function filler(keys: number, bytes: number): Record<string, string> {
  const value = (): string => randomBytes((bytes * 3) / 4).toString("base64");
  return Object.fromEntries(Array.from({ length: keys }, (_, key) => [`KEY_${key}`, value()]));
}
