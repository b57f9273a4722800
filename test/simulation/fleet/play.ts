import { parseRulesFile } from "../../../src/cli/rules-parser.ts";
import type { Api } from "../../../src/kube/api.ts";
import { ApiError } from "../../../src/kube/errors.ts";
import type { Context } from "../../../src/pass/context.ts";
import { takeTurn } from "../../../src/pass/turn.ts";
import { toKey } from "../../../src/core/stamp/digest.ts";
import { CachedProcess } from "../cached.ts";
import { holdKey } from "../manifests.ts";
import { MarkedRuns } from "../marked.ts";
import { contextFor, through } from "../passes.ts";
import { apiOver } from "../simulated/api.ts";
import { undo } from "../simulated/world.ts";
import { auto, firstValue, FleetCluster, indexIn, rulesFile, type Setting } from "./cluster.ts";
import type { Exemption } from "./exemptions.ts";
import { type FleetHistory, type MemberAction, type Quality, type Step, tenants } from "./history.ts";
import { FleetOracle } from "./oracle.ts";
import { PinnedCluster, PinOracle } from "./pinned.ts";
import { loseState, overwrite, stored } from "./state.ts";

export interface Setup {
  flags: string[];
  cached?: boolean;
  /** Passes trust the marks of those before them. */
  marked?: boolean;
  /** Breakage, to show that the oracle notices. */
  exemption?: Exemption;
  /** Looks at the fleet when the history is over, before any config is corrected. */
  inspect?: (cluster: FleetCluster, oracle: FleetOracle) => void;
}

const mostClosingPasses = 60;

/** Plays a history, corrects all config, and lets passes run until things are quiet. Throws at a broken promise. */
export async function playFleet(history: FleetHistory, setup: Setup): Promise<FleetOracle> {
  const player = new Player(history, setup);
  await player.play().finally(() => player.cache?.stop());
  if (player.cache instanceof MarkedRuns)
    player.oracle.seen["workloads that a mark vouched for"] = player.cache.vouched;
  return player.oracle;
}

class Player {
  readonly oracle: FleetOracle;
  cache?: CachedProcess | MarkedRuns;
  private readonly cluster: FleetCluster;
  private readonly backups: Record<string, () => void> = {};
  private readonly earlier = new Map<string, string>();
  private hasRule = true;
  private hasConsent = true;
  private key = 0;
  private edits = 0;

  constructor(
    private readonly history: FleetHistory,
    private readonly setup: Setup,
  ) {
    const [Cluster, Oracle] = setup.flags.includes("--pin") ? [PinnedCluster, PinOracle] : [FleetCluster, FleetOracle];
    this.cluster = new Cluster(history.members, history.padding);
    this.cluster.settle();
    this.oracle = new Oracle(this.cluster as PinnedCluster, history.members);
    for (const tenant of tenants) this.backups[tenant] = this.cluster.store(tenant).backUp("ConfigMap", "app");
  }

  async play(): Promise<void> {
    for (const step of [{ do: "restart Restamp" }, { do: "pass" }, ...this.history.steps] as Step[]) {
      await this.take(step);
      await this.cache?.compareWithLive(this.context());
    }
    this.setup.inspect?.(this.cluster, this.oracle);
    if (this.cache instanceof CachedProcess) this.cache.isStalled = false;
    if (!this.hasRule) await this.take({ do: "toggle the rule" });
    if (!this.hasConsent) await this.take({ do: "toggle consent" });
    if (!this.cluster.hasNodes) await this.take({ do: "toggle the nodes" });
    await this.take({ do: "pass" });
    await this.take({ do: "unfreeze" });
    for (const source of ["app", "login", "board"] as const) {
      for (const namespace of source === "board" ? ["boards"] : tenants) this.correct(namespace, source);
    }
    for (let round = 0; round < mostClosingPasses; round++) {
      await this.take({ do: "wait", seconds: round < 3 ? 61 : 700 });
      const { version } = this.cluster;
      await this.take({ do: "pass" });
      const isQuiet = this.cluster.events.slice(version).every(({ object }) => object.kind === "Lease");
      if (round >= 3 && isQuiet) return this.oracle.checkNothingIsMissed();
    }
    this.oracle.fail(`things are not quiet after ${mostClosingPasses} passes`);
  }

  private correct(namespace: string, setting: Setting): void {
    if (this.cluster.read(namespace, setting)!.startsWith("crashes")) this.write([namespace], setting, "good-last");
  }

  private write(where: readonly string[], setting: Setting, value: string): void {
    for (const namespace of where) {
      this.earlier.set(`${namespace} ${setting}`, this.cluster.read(namespace, setting)!);
      this.cluster.write(namespace, setting, value);
    }
  }

  private async take(step: Step): Promise<void> {
    this.cluster.now += 2000;
    this.cluster.settle();
    this.oracle.log(JSON.stringify(step));
    await ("member" in step ? this.change(step.do, step.member % this.history.members.length) : this.act(step));
    this.cluster.settle();
    this.oracle.observe();
  }

  private async act(step: Exclude<Step, { member: number }>): Promise<unknown> {
    const { cluster } = this;
    const value = (quality: Quality) => `${quality}-${++this.edits}`;
    switch (step.do) {
      case "edit":
        if (step.isWide) this.write(step.where, step.source === "app" ? "extra" : "padding", value("good"));
        return this.write(step.where, step.source, value(step.quality));
      case "edit board":
        return this.write(["boards"], "board", value(step.quality));
      case "go back":
        return step.where.forEach((tenant) =>
          this.write([tenant], step.source, this.earlier.get(`${tenant} ${step.source}`) ?? firstValue),
        );
      case "keep a key busy":
        for (let made = 0; made < step.passes; made++) {
          if (made > 0) cluster.now += 2000;
          this.write(step.where, step.key, value("good"));
          this.oracle.noteOtherKey();
          this.oracle.observe();
          await this.take({ do: "pass" });
        }
        return;
      case "edit an unmounted key":
        this.oracle.noteOtherKey();
        return step.where.forEach((tenant) =>
          cluster.store(tenant).patch("person", "ConfigMap", "app", { data: { other: value("good") } }),
        );
      case "revert":
        return this.write(step.where, "app", firstValue);
      case "restore a backup":
        this.oracle.noteOtherKey();
        step.where.forEach((tenant) => this.backups[tenant]!());
        return cluster.forgetValues();
      case "recreate the Secret":
        return step.where.forEach((tenant) => {
          const values = (["login", "user", "padding"] as const).map(
            (each) => [each, cluster.read(tenant, each)] as const,
          );
          cluster.store(tenant).delete("Secret", "login");
          for (const [setting, text] of values) cluster.write(tenant, setting, text ?? "");
        });
      case "toggle the nodes":
        this.oracle.noteLateStarts();
        return (cluster.hasNodes = !cluster.hasNodes);
      case "flake":
        return cluster.members.forEach((_, index) => this.change("restart a container", index, 1));
      case "empty the state":
      case "delete the state":
        return loseState(cluster, step.do === "delete the state") && this.oracle.noteLoss();
      case "unfreeze":
        if (stored(cluster, "freezes").length === 0) return;
        overwrite(cluster, "freezes", []);
        return this.oracle.noteUnfreeze();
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

  private change(action: MemberAction, index: number, exitCode = 0): unknown {
    const { cluster } = this;
    const [store, object, [pod]] = [cluster.storeOf(index), cluster.workload(index), cluster.pods(index)];
    if (!object) return;
    const { kind, metadata, spec } = object;
    const annotate = (annotations: object) => store.patch("person", kind, metadata.name, { metadata: { annotations } });
    this.oracle.noteAction(index, action);
    switch (action) {
      case "scale to zero":
        return kind === "DaemonSet" || store.patch("person", kind, metadata.name, { spec: { replicas: 0 } });
      case "scale up":
        return (
          kind === "DaemonSet" || store.patch("person", kind, metadata.name, { spec: { replicas: spec.replicas + 1 } })
        );
      case "deploy": {
        const containers = [{ ...spec.template.spec.containers[0], image: `app:${++this.edits + 1}` }];
        return store.patch("argo", kind, metadata.name, { spec: { template: { spec: { containers } } } });
      }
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
        return pod && cluster.restartContainer(index, pod, exitCode);
      case "drain":
        return pod && store.delete("Pod", pod.metadata.name);
    }
  }

  private restart(): void {
    this.cache?.stop();
    if (this.setup.cached) this.cache = new CachedProcess(this.cluster, this.context());
    if (this.setup.marked) this.cache ??= new MarkedRuns(this.cluster);
  }

  private async pass({ only, failingList }: Extract<Step, { do: "pass" }>): Promise<void> {
    const live = this.context(failingList);
    const sight = { only, isClear: !failingList && !this.cache?.isStalled };
    this.oracle.beforePass(sight);
    const { outcomes } = await takeTurn((await this.cache?.contextOf(live)) ?? live, only && [only]);
    this.oracle.afterPass(outcomes, sight);
    this.setup.exemption?.(this.cluster, outcomes);
  }

  /** Its API tells the oracle of each restart and eviction before that is made. */
  private context(failingList?: string): Context {
    const { cluster, oracle, setup } = this;
    const real = cluster instanceof PinnedCluster ? cluster.api : apiOver(cluster);
    const base = contextFor({ api: real, namespace: "restamp" }, setup.flags);
    const api: Api = {
      ...real,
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
