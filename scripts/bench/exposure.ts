import { Api, type KubeObject } from "../../test/support/control-plane/api.ts";
import { configAtStart } from "../../test/support/control-plane/kubelet/config.ts";
import { readBy } from "../../test/support/pins.ts";
import { isLive, isReady } from "../../test/support/rollout.ts";
import { pathOf, type Site } from "./site.ts";

/** Follows a namespace's pods, and asks the simulated kubelet whether each container started with a bad value. */
export class Exposure {
  readonly #ranIt = new Set<string>();
  /** The live pods that have started, by UID. */
  readonly #pods = new Map<string, { app: string; isBad: boolean; isReady: boolean }>();
  readonly #api: Api;
  #serving = 0;
  #changedAt = 0;
  #failure: unknown;

  constructor(
    private readonly site: Site,
    namespace: string,
    private readonly source: string,
    private readonly badValue: string,
  ) {
    this.#api = new Api(site.endpoint);
    this.#follow(namespace).then(
      () => (this.#failure = new Error("the watch of pods ended early")),
      (error) => (this.#failure = error),
    );
  }

  /** How many workloads ever ran the bad value, how many serve a good one, and when that number last changed. */
  close(): { ranIt: number; serving: number; changedAt: number } {
    this.#api.close();
    if (this.#failure) throw this.#failure;
    return { ranIt: this.#ranIt.size, serving: this.#serving, changedAt: this.#changedAt };
  }

  async #follow(namespace: string): Promise<void> {
    for await (const { type, object } of this.#api.watch(pathOf("Pod", namespace))) {
      await this.#see(object, type === "DELETED");
      const serving = this.#countServing();
      if (serving !== this.#serving) [this.#serving, this.#changedAt] = [serving, performance.now()];
    }
  }

  async #see(pod: KubeObject, isGone: boolean): Promise<void> {
    const { uid, labels } = pod.metadata;
    const config = (await configAtStart(this.site.endpoint.directory, pod))?.[readBy(pod, this.source)];
    const isBad = Object.values(config ?? {}).includes(this.badValue);
    if (isBad) this.#ranIt.add(labels.app);
    if (config && !isGone && isLive(pod)) this.#pods.set(uid, { app: labels.app, isBad, isReady: isReady(pod) });
    else this.#pods.delete(uid);
  }

  /** A pod with the bad value is Ready between its crashes, so a workload that has one does not count. */
  #countServing(): number {
    const pods = [...this.#pods.values()];
    const broken = new Set(pods.filter(({ isBad }) => isBad).map(({ app }) => app));
    return new Set(pods.filter(({ app, isReady }) => isReady && !broken.has(app)).map(({ app }) => app)).size;
  }
}
