import { parseRulesFile } from "../../../src/cli/rules-parser.ts";
import type { Api } from "../../../src/kube/api.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import type { Context } from "../../../src/pass/context.ts";
import { takeTurn } from "../../../src/pass/turn.ts";
import { toKey } from "../../../src/core/stamp/digest.ts";
import { CachedProcess } from "../cached.ts";
import { holdKey } from "../manifests.ts";
import { contextFor, through } from "../passes.ts";
import { apiOver } from "../simulated/api.ts";
import { undo } from "../simulated/world.ts";
import { auto, FleetCluster, rulesFile, type SourceName } from "./cluster.ts";
import { type FleetHistory, type Quality, type Step, tenants } from "./history.ts";
import { FleetOracle } from "./oracle.ts";

export interface Setup {
  flags: string[];
  cached?: boolean;
  /** Breakage, to show that the oracle notices: no halt is ever stored. */
  losesHalts?: boolean;
}

const mostClosingPasses = 60;

/** Plays a history, corrects all config, and lets passes run until things are quiet. Throws at a broken promise. */
export async function playFleet(history: FleetHistory, setup: Setup): Promise<FleetOracle> {
  const player = new Player(history, setup);
  await player.play().finally(() => player.cache?.stop());
  return player.oracle;
}

class Player {
  readonly oracle: FleetOracle;
  cache?: CachedProcess;
  private readonly cluster: FleetCluster;
  private readonly backups: Record<string, () => void> = {};
  private hasRule = true;
  private hasConsent = true;
  private key = 0;
  private edits = 0;

  constructor(
    private readonly history: FleetHistory,
    private readonly setup: Setup,
  ) {
    this.cluster = new FleetCluster(history.members);
    this.oracle = new FleetOracle(this.cluster, history.members);
    for (const tenant of tenants) this.backups[tenant] = this.cluster.store(tenant).backUp("ConfigMap", "app");
  }

  async play(): Promise<void> {
    for (const step of [{ do: "restart Restamp" }, { do: "pass" }, ...this.history.steps] as Step[]) {
      await this.take(step);
      await this.cache?.compareWithLive(this.context());
    }
    if (this.cache) this.cache.isStalled = false;
    if (!this.hasRule) await this.take({ do: "toggle the rule" });
    if (!this.hasConsent) await this.take({ do: "toggle consent" });
    await this.take({ do: "pass" });
    for (const source of ["app", "login", "board"] as const) {
      for (const namespace of source === "board" ? ["boards"] : tenants) this.correct(namespace, source);
    }
    for (let round = 0; round < mostClosingPasses; round++) {
      await this.take({ do: "wait", seconds: round < 3 ? 61 : 700 });
      const version = this.cluster.version;
      await this.take({ do: "pass" });
      if (round >= 3 && version === this.cluster.version) return this.oracle.checkNothingIsMissed();
    }
    this.oracle.fail(`things are not quiet after ${mostClosingPasses} passes`);
  }

  private correct(namespace: string, source: SourceName): void {
    const { data } = this.cluster.store(namespace).get(source === "login" ? "Secret" : "ConfigMap", source)!;
    const isBad = (source === "login" ? atob(data.value) : data.value).startsWith("crashes");
    if (isBad) this.cluster.write(namespace, source, "good-last");
  }

  private async take(step: Step): Promise<void> {
    this.cluster.now += 2000;
    this.oracle.log(JSON.stringify(step));
    await ("member" in step ? this.change(step.do, step.member % this.history.members.length) : this.act(step));
    this.cluster.settle();
    this.oracle.observe();
  }

  private async act(step: Exclude<Step, { member: number }>): Promise<unknown> {
    const { cluster } = this;
    const value = (quality: Quality) => `${quality}-${++this.edits}`;
    const stores = "where" in step ? step.where.map((tenant) => cluster.store(tenant)) : [];
    switch (step.do) {
      case "edit": {
        const written = value(step.quality);
        return step.where.forEach((tenant) => cluster.write(tenant, step.source, written));
      }
      case "edit board":
        return cluster.write("boards", "board", value(step.quality));
      case "edit an unmounted key":
        return stores.forEach((store) => store.patch("person", "ConfigMap", "app", { data: { other: value("good") } }));
      case "revert":
        return step.where.forEach((tenant) => cluster.write(tenant, "app", "good-0"));
      case "restore a backup":
        return step.where.forEach((tenant) => this.backups[tenant]!());
      case "recreate the Secret":
        return stores.forEach((store) => {
          const { data } = store.get("Secret", "login")!;
          store.delete("Secret", "login");
          cluster.write(store.namespace, "login", atob(data.value));
        });
      case "toggle consent":
        return cluster.consent((this.oracle.hasConsent = this.hasConsent = !this.hasConsent));
      case "toggle the rule":
        this.oracle.hasRule = this.hasRule = !this.hasRule;
        return this.restart();
      case "replace the key":
        this.key++;
        this.oracle.noteNewKey();
        return this.restart();
      case "restart Restamp":
        return this.restart();
      case "wait":
        return (cluster.now += step.seconds * 1000);
      case "disturb the watches":
        return this.cache?.suffer(step.fault);
      case "pass":
        return this.pass(step);
    }
  }

  private change(action: Extract<Step, { member: number }>["do"], index: number): unknown {
    const { cluster } = this;
    const [store, object, [pod]] = [cluster.storeOf(index), cluster.workload(index), cluster.pods(index)];
    if (!object) return;
    const { kind, metadata } = object;
    const annotate = (annotations: object) => store.patch("person", kind, metadata.name, { metadata: { annotations } });
    this.oracle.noteDisturbance(index, action);
    switch (action) {
      case "scale to zero":
        return kind === "DaemonSet" || store.patch("person", kind, metadata.name, { spec: { replicas: 0 } });
      case "delete":
        for (const each of cluster.pods(index)) store.delete("Pod", each.metadata.name);
        return store.delete(kind, metadata.name);
      case "opt out":
        store.patch("person", kind, metadata.name, { metadata: { labels: { rule: null } } });
        return annotate({ [auto]: "false", "configmap.reloader.stakater.com/reload": null });
      case "undo":
        return undo(store, object);
      case "hold":
        return annotate({ [holdKey]: metadata.annotations?.[holdKey] ? null : "true" });
      case "restart a container":
        return pod && cluster.start(index, pod);
      case "drain":
        return pod && store.delete("Pod", pod.metadata.name);
    }
  }

  private restart(): void {
    this.cache?.stop();
    if (this.setup.cached) this.cache = new CachedProcess(this.cluster, this.context());
  }

  private async pass({ only, failingList }: Extract<Step, { do: "pass" }>): Promise<void> {
    const live = this.context(failingList);
    const { outcomes } = await takeTurn((await this.cache?.contextOf(live)) ?? live, only && [only]);
    this.oracle.notePass(outcomes, { sawAll: !failingList && !this.cache?.isStalled });
  }

  /** Its API tells the oracle of each restart and eviction before that is made. */
  private context(failingList?: string): Context {
    const { cluster, oracle, setup } = this;
    const real = apiOver(cluster);
    const base = contextFor({ api: real, namespace: "restamp" }, setup.flags);
    const storesState = ({ plural }: { plural: string }) => plural === "configmaps" && !setup.losesHalts;
    const indexIn = (name: string) => Number(/^w(\d+)/.exec(name)![1]);
    const api: Api = {
      ...base.api,
      create: (resource, ...rest) => (storesState(resource) ? real : base.api).create(resource, ...rest),
      replace: (address, ...rest) => (storesState(address.resource) ? real : base.api).replace(address, ...rest),
      async list(query, reduce) {
        if (query.resource.plural === failingList) throw new ApiError("injected", { status: 500 });
        return real.list(query, reduce);
      },
      async patch(address, body: any, type, options) {
        const reply = await real.patch<any>(address, body, type, options);
        if (body.spec && !options?.dryRun) oracle.checkRestart(indexIn(address.name));
        return reply;
      },
      async post(address, body) {
        const pod = cluster.store(address.namespace!).get("Pod", address.name);
        if (pod) oracle.checkRestart(indexIn(address.name), pod);
        return real.post(address, body);
      },
    };
    const central = this.hasRule ? parseRulesFile(rulesFile, "rules.yaml", base.policy) : undefined;
    return through(api, {
      ...base,
      policy: { ...base.policy, central },
      scope: { ignoredNamespaces: [] },
      key: toKey(Buffer.from(`key number ${this.key}, which only Restamp has`)),
    });
  }
}
