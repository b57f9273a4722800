import { setTimeout as sleep } from "node:timers/promises";
import { Api, type KubeObject } from "../../test/support/control-plane/api.ts";
import { eventually } from "../../test/support/eventually.ts";
import { type Fleet, placeOf } from "./fleet.ts";
import { pathOf, type Site } from "./site.ts";

/** Notes when each pod template changes, whoever changed it, and reports the rollout as finished. */
export class Restarts {
  /** By name, on this process's monotonic clock. */
  readonly seenAt = new Map<string, number>();
  readonly #templates = new Map<string, string>();
  readonly #api: Api;
  #failure: unknown;
  /** Stands in for more of what a controller does. */
  onRestart?: (object: KubeObject) => Promise<unknown>;

  static async watch(site: Site, count: number, namespace?: string): Promise<Restarts> {
    const restarts = new Restarts(site);
    const path = namespace ? pathOf("Deployment", namespace) : "/apis/apps/v1/deployments";
    restarts.#follow(path).catch((error) => (restarts.#failure = error));
    await restarts.#until(() => restarts.#templates.size >= count, "the watch has not caught up");
    return restarts;
  }

  private constructor(site: Site) {
    this.#api = new Api(site.endpoint);
  }

  waitFor(names: string[], timeout?: number): Promise<void> {
    return this.#until(() => names.every((name) => this.seenAt.has(name)), "a restart never came", timeout);
  }

  close(): void {
    this.#api.close();
  }

  #until(holds: () => boolean, otherwise: string, timeout?: number): Promise<void> {
    const check = (): void => {
      if (!holds()) throw new Error(otherwise, { cause: this.#failure });
    };
    return eventually(check, { timeout });
  }

  async #follow(path: string): Promise<void> {
    for await (const { object } of this.#api.watch(path)) {
      const { name } = object.metadata;
      const [before, after] = [this.#templates.get(name), JSON.stringify(object.spec.template)];
      this.#templates.set(name, after);
      if (before === undefined || before === after) continue;
      this.seenAt.set(name, performance.now());
      this.#finish(object).catch((error) => (this.#failure = error));
    }
  }

  async #finish(object: KubeObject): Promise<unknown> {
    const { namespace, name, generation } = object.metadata;
    await this.onRestart?.(object);
    // Room for the writes to its annotations that follow, each of which moves a Deployment's generation.
    const status = { observedGeneration: generation + 10, replicas: 1, updatedReplicas: 1 };
    const ready = { readyReplicas: 1, availableReplicas: 1 };
    return this.#api.patch(`${pathOf("Deployment", namespace, name)}/status`, { status: { ...status, ...ready } });
  }
}

/**
 * Edits one ConfigMap after another, and gives the milliseconds from each write to its workload's patch. The writes
 * keep their pace however slow the answers are, so a stall counts against every write that it holds up.
 */
export async function delays(
  fleet: Fleet,
  restarts: Restarts,
  goOn: (writes: number) => Promise<boolean> | boolean,
  writesPerSecond = 5,
): Promise<number[]> {
  const writtenAt = new Map<string, number>();
  const start = performance.now();
  restarts.seenAt.clear();
  for (let nth = 0; nth < fleet.size && (await goOn(nth)); nth++) {
    await sleep(Math.max(0, start + (nth * 1000) / writesPerSecond - performance.now()));
    // A prime stride, so that neighbours in time are in different namespaces.
    const index = (nth * 53) % fleet.size;
    const { name } = placeOf(index);
    if (writtenAt.has(name)) break;
    writtenAt.set(name, performance.now());
    await fleet.edit(index);
  }
  await restarts.waitFor([...writtenAt.keys()]);
  return [...writtenAt].map(([name, at]) => restarts.seenAt.get(name)! - at);
}
