import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../../support/objects.ts";
import { isReady } from "../../support/rollout.ts";
import { firstValue, type FleetCluster, isSecret, type Setting } from "./cluster.ts";
import type { MemberAction, Tenant } from "./history.ts";

// The canary's rule, from what each container really read: a waiting consumer is restarted only while the exposed and
// the failed together are fewer than the wave. It imports nothing from src/.

const soak = 30_000;
/** After this long with no verdict, one other consumer may try. */
const patience = 120_000;
const startPeriod = 120_000;

/** A workload has a value, or was told to take it, and has not yet run it for a soak. */
interface Exposure {
  index: number;
  setting: Setting;
  value: string;
  since: number;
  by: "restart" | "pod";
  /** Restamp has had the means to know of it, and to remember it. */
  isKnown: boolean;
  /** It had nothing to lose, so it takes no place. */
  isExempt?: boolean;
  /** Its source has moved on, so it takes no place any longer. */
  isOutdated?: boolean;
  /** Nothing but the restart has happened to a healthy workload, so a crash is the config's doing. */
  isFairTrial?: boolean;
  /** A pass has seen that crash, so the halt must hold whatever becomes of the workload. */
  hasHalted?: boolean;
}

/** What one pass can see. A list that fails, or a watch that stalls, blurs it. */
export interface Sight {
  only?: Tenant;
  isClear: boolean;
}

export class CanaryRule {
  /** How often each situation came up. */
  readonly seen = { laterWaves: 0, secondTries: 0 };
  private exposures: Exposure[] = [];
  /** By setting and value, the members that have run it for a soak. */
  private readonly proofs = new Map<string, Set<number>>();
  /** By member and setting, the value that it would read, and since when. */
  private readonly written = new Map<string, { value: string; at: number }>();
  /** A Secret whose copies have differed may be promoted in each namespace by itself, so that no tenant can test guesses. */
  private haveSecretsDiffered = false;

  constructor(
    private readonly cluster: FleetCluster,
    private readonly isManaged: (index: number) => boolean,
    private readonly fail: (breach: string) => never,
  ) {}

  /** Called after every step. */
  observe(): void {
    const { cluster } = this;
    const current = cluster.members.map((_, index) => cluster.valuesFor(index));
    this.haveSecretsDiffered ||= (["login", "user", "padding"] as const).some(
      (setting) => cluster.read("east", setting) !== cluster.read("west", setting),
    );
    for (const each of this.exposures) {
      each.isOutdated ||= current[each.index]![each.setting] !== each.value || !this.takesPart(each.index);
      // A value that no tenant has any longer is done with. If it returns, it starts its waves anew.
      each.hasHalted &&= current.some((values) => values[each.setting] === each.value);
    }
    current.forEach((values, index) => {
      for (const [setting, value] of Object.entries(values)) this.observePods(index, setting as Setting, value);
    });
  }

  private observePods(index: number, setting: Setting, value: string): void {
    const { cluster } = this;
    if (this.written.get(`${index} ${setting}`)?.value !== value)
      this.written.set(`${index} ${setting}`, { value, at: cluster.now });
    const started = cluster.pods(index).filter((pod) => cluster.runOf(pod));
    const having = started.filter((pod) => cluster.valuesIn(pod)[setting] === value);
    const isIts = (each: Exposure) => each.index === index && each.setting === setting;

    if (value === firstValue || having.some((pod) => isReady(pod) && this.ageOf(pod) >= soak)) {
      const isProof = value === firstValue || having.length === started.length;
      if (isProof) this.provers(setting, value).add(index);
      const isOver = (each: Exposure) =>
        isIts(each) && (each.value === value ? isProof || each.by === "pod" : isProof && !each.hasHalted);
      this.exposures = this.exposures.filter((each) => !isOver(each));
      return;
    }
    const writtenAt = this.written.get(`${index} ${setting}`)!.at;
    const isNew = having.some((pod) => cluster.runOf(pod)!.since === cluster.now && cluster.now > writtenAt);
    const isNoted = this.exposures.some((each) => isIts(each) && !each.isOutdated);
    if (isNew && !isNoted && this.takesPart(index) && !this.provers(setting, value).has(index))
      this.exposures.push({ index, setting, value, since: cluster.now, by: "pod", isKnown: false });
  }

  noteAction(index: number, action: MemberAction): void {
    if (action === "hold" || action === "scale up") return;
    for (const each of this.exposures) if (each.index === index) each.isFairTrial = false;
  }

  /** What only the state remembered is gone: all of it, or with the key what it said of Secrets. */
  forget(what: "all" | "Secrets"): void {
    for (const each of this.exposures) {
      if (what === "all") Object.assign(each, { isKnown: false, hasHalted: false });
      // No stamp tells any longer which keys of the Secret its restart was for.
      else if (isSecret(each.setting)) Object.assign(each, { isOutdated: true, hasHalted: false });
    }
  }

  /** Called before a pass, which has to act on all that it can see. */
  notePass({ only, isClear }: Sight): void {
    const { cluster } = this;
    for (const each of isClear ? this.exposures : []) {
      if (each.isOutdated || (only && cluster.members[each.index]!.namespace !== only)) continue;
      const crashesOnIt = (pod: KubeObject) => isCrashing(pod) && cluster.valuesIn(pod)[each.setting] === each.value;
      each.isKnown = true;
      each.hasHalted ||=
        each.isFairTrial && !each.value.startsWith("good") && cluster.pods(each.index).some(crashesOnIt);
    }
  }

  /** Called at each restart and each eviction, with the settings that it brings to some pod. */
  check(index: number, settings: Setting[]): void {
    const { cluster } = this;
    const [pods, values] = [cluster.pods(index), cluster.valuesFor(index)];
    // A workload that is down has nothing to lose, and one that has failed is where a fix is tried.
    const hasMuchToLose = pods.some(isReady) && !pods.some(isCrashing);
    const isWaiting = !this.exposures.some((each) => each.index === index);
    // The old pods are what a failure is compared with.
    const isFairTrial = pods.every((pod) => isReady(pod) && !this.exitsHabitually(pod));

    for (const setting of settings) {
      const value = values[setting]!;
      const isSame = (each: Exposure) => each.setting === setting && each.value === value;
      const own = this.exposures.find((each) => isSame(each) && each.index === index && !each.isOutdated);
      if (own?.by === "restart" || this.provers(setting, value).has(index)) continue;
      const since = own?.since ?? cluster.now;
      this.exposures = this.exposures.filter((each) => each !== own);

      const others = this.exposures.filter((each) => isSame(each) && this.bearsOn(index, each));
      this.exposures.push({
        index,
        setting,
        value,
        since,
        by: "restart",
        isKnown: true,
        isFairTrial,
        isExempt: !hasMuchToLose,
      });
      if (!hasMuchToLose) continue;

      const failed = others.find(({ hasHalted }) => hasHalted);
      if (failed && failed.index !== index)
        this.fail(`w${index} was given ${value} after w${failed.index} had failed on it`);

      const exposed = others.filter((each) => !each.isOutdated && !this.wasDownBefore(each.index));
      // Those that a drain has exposed take the places in turn, since they would otherwise all wait for each other.
      const taken = exposed.filter(
        ({ isKnown, isExempt, by }) => isKnown && !isExempt && (isWaiting || by === "restart"),
      ).length;
      const proven = this.provers(setting, value).size + (setting === "tick" ? this.foldedProvers() : 0);
      const wave = proven === 0 ? 1 : proven < 4 ? 3 : 9;
      const isOverdue = [...exposed, own].some((each) => each && cluster.now - each.since >= patience);
      if (taken >= wave + Number(isOverdue))
        this.fail(`w${index} was given ${value} beyond its wave, beside ${exposed.map((each) => `w${each.index}`)}`);
      if (proven > 0) this.seen.laterWaves++;
      if (taken === wave) this.seen.secondTries++;
    }
  }

  /** It has been down since before the latest change, and so is exempt. */
  private wasDownBefore(index: number): boolean {
    const { cluster } = this;
    const isBehind = (pod: KubeObject) => !isDeepStrictEqual(cluster.valuesIn(pod), cluster.valuesFor(index));
    const pods = cluster.pods(index);
    return pods.length > 0 && pods.every((pod) => isCrashing(pod) && isBehind(pod));
  }

  /** A stamp with no room for keys takes every key of a source for read, also one that no `subPath` mounts. */
  private foldedProvers(): number {
    const { cluster } = this;
    const hasSoaked = (pod: KubeObject) => isReady(pod) && this.ageOf(pod) >= soak;
    return cluster.members.filter(
      ({ extraSources, usesBusyKey }, index) =>
        (extraSources || cluster.padding) && !usesBusyKey && cluster.pods(index).some(hasSoaked),
    ).length;
  }

  private bearsOn(index: number, other: Exposure): boolean {
    const { members } = this.cluster;
    const isApart = isSecret(other.setting) && this.haveSecretsDiffered;
    return !isApart || members[index]!.namespace === members[other.index]!.namespace;
  }

  private takesPart(index: number): boolean {
    return this.isManaged(index) && this.cluster.workload(index)!.spec.replicas !== 0;
  }

  /** It has exited twice, or once at its start. */
  private exitsHabitually(pod: KubeObject): boolean {
    const { restartCount } = pod.status.containerStatuses[0];
    const startedAfter = this.cluster.runOf(pod)!.since - Date.parse(pod.metadata.creationTimestamp);
    return restartCount > 1 || (restartCount === 1 && startedAfter < startPeriod);
  }

  private ageOf(pod: KubeObject): number {
    return this.cluster.now - this.cluster.runOf(pod)!.since;
  }

  private provers(setting: Setting, value: string): Set<number> {
    const key = `${setting} ${value}`;
    return this.proofs.get(key) ?? this.proofs.set(key, new Set()).get(key)!;
  }
}

export function isCrashing({ status }: KubeObject): boolean {
  return status.containerStatuses?.[0].state.waiting !== undefined;
}
