import type { KubeObject } from "../../support/objects.ts";
import { isReady } from "../../support/rollout.ts";
import { holdKey } from "../manifests.ts";
import { auto, type FleetCluster, type SourceName } from "./cluster.ts";
import type { Member } from "./history.ts";

// Like the other oracle, it imports nothing from src/ and knows only what each container really read.

const soak = 30_000;

/** Restamp gave a new value to a healthy workload. */
interface Trial {
  index: number;
  source: SourceName;
  value: string;
  at: number;
  /** A pass has seen its pods crash, so the halt must hold whatever becomes of it. */
  seenFailing?: boolean;
  /** Something else has happened to it, so that it may prove nothing and another may take its place. */
  disturbed?: boolean;
}

type Row = { name: string; outcome: string; cause: string; reason: string };

export class FleetOracle {
  hasRule = true;
  hasConsent = true;

  /** How often each situation came up. With too few, the property would prove nothing. */
  readonly seen = { restarts: 0, evictions: 0, halts: 0, laterWaves: 0, sharedRestarts: 0 };
  private readonly lines: string[] = [];
  private trials: Trial[] = [];
  private rows: Row[] = [];
  /** The values that some pod held when it crashed. Restamp cannot tell which of them was at fault. */
  private readonly suspects = new Set<string>();
  /** The values that a pass saw for each workload. One that came and went between two passes leaves no trace. */
  private readonly glimpsed = new Set<string>();
  private readonly replacing = new Set<number>();
  /** Since their last stamp the key was replaced, or a pod started that may have read a value which is gone again. */
  private inDoubt = new Set<number>();
  private hasLackedConsent = false;
  /** Kept, because a pass takes an error from its API for one workload's failure. */
  private breach?: Error;

  constructor(
    private readonly cluster: FleetCluster,
    private readonly members: Member[],
  ) {}

  log(line: string): void {
    this.lines.push(`${(this.cluster.now % 86_400_000) / 1000}s ${line}`);
  }

  fail(breach: string): never {
    throw (this.breach ??= new Error(`${breach}\n${this.lines.join("\n")}`));
  }

  /** A value that no tenant has any longer is done with. If it returns, it starts its waves anew. */
  observe(): void {
    if (this.breach) throw this.breach;
    this.hasLackedConsent ||= !this.hasConsent;
    const crashed = this.members.flatMap((_, index) => this.cluster.pods(index)).filter((pod) => !isReady(pod));
    for (const pod of crashed)
      for (const entry of Object.entries(this.cluster.valuesIn(pod))) this.suspects.add(`${entry}`);
    const current = this.members.map((_, index) => this.cluster.valuesFor(index));
    this.trials = this.trials.filter(({ source, value }) => current.some((values) => values[source] === value));
    for (const trial of this.trials)
      if (current[trial.index]![trial.source] !== trial.value || !this.isManaged(trial.index)) trial.disturbed = true;
  }

  noteDisturbance(index: number, action?: string): void {
    if (action === "drain") this.inDoubt.add(index);
    for (const trial of this.trials) if (trial.index === index) trial.disturbed = true;
  }

  /** Under another key, the Secrets of two namespaces cannot be compared with what was stored. */
  noteNewKey(): void {
    for (const trial of this.trials)
      if (trial.source === "login") Object.assign(trial, { disturbed: true, seenFailing: false });
    this.inDoubt = new Set(this.members.keys());
  }

  notePass(rows: Row[], { sawAll }: { sawAll: boolean }): void {
    this.rows = rows;
    for (const { name, outcome } of sawAll ? rows : [])
      if (["restamped", "current"].includes(outcome)) this.inDoubt.delete(Number(name.slice(1)));
    for (const { name, cause } of rows) if (cause === "unchanged") this.replacing.delete(Number(name.slice(1)));
    for (const { name } of sawAll ? rows : []) {
      for (const entry of Object.entries(this.cluster.valuesFor(Number(name.slice(1)))))
        this.glimpsed.add(`${name} ${entry}`);
    }
    for (const { name, outcome, reason } of rows)
      if (reason !== "up to date") this.log(`  ${name} ${outcome}: ${reason}`);
    if (rows.some(({ cause }) => cause === "halted")) this.seen.halts++;
    if (
      sawAll &&
      !this.hasConsent &&
      rows.some(({ outcome, reason }) => outcome === "restarted" && reason.includes("board"))
    ) {
      this.fail("a source restarted a workload without its consent");
    }
    for (const trial of this.trials) {
      const isFailing = this.cluster.pods(trial.index).some((pod) => !isReady(pod) && this.has(pod, trial));
      if (
        sawAll &&
        isFailing &&
        !trial.value.startsWith("good") &&
        !trial.disturbed &&
        rows.some(({ name }) => name === `w${trial.index}`)
      )
        trial.seenFailing = true;
    }
  }

  /** Called at each restart, and with the pod at each eviction. */
  checkRestart(index: number, evicted?: KubeObject): void {
    const { cluster } = this;
    const pods = cluster.pods(index);
    this.seen[evicted ? "evictions" : "restarts"]++;
    if (cluster.workload(index)!.metadata.annotations?.[holdKey]) this.fail(`w${index} was restarted while on hold`);
    if (pods.length === 0) return;
    // The stamp keeps only the last restart, so an earlier one no longer takes a place in its wave.
    for (const trial of this.trials)
      if (trial.index === index && cluster.now - trial.at >= soak) trial.disturbed = true;
    const news = Object.entries(cluster.valuesFor(index)).map(([source, value]) => ({
      source: source as SourceName,
      value,
    }));
    const missing = news.filter((each) => pods.some((pod) => !this.has(pod, each)));
    // A container that starts again in place may or may not have read its config anew.
    const hasRestarted = pods.some(({ status }) => status.containerStatuses[0].restartCount > 0);
    const isInDoubt = this.inDoubt.has(index) || hasRestarted;
    // An eviction that is under way goes on through all pods, as a rollout does.
    if (missing.length > 0 || isInDoubt) this.replacing.add(index);
    if (missing.length === 0 && !isInDoubt && !(evicted && this.replacing.has(index)))
      this.fail(`w${index} was restarted without a cause`);
    if (missing.some(({ source }) => source === "board")) this.seen.sharedRestarts++;

    const hasFailedReplacement = pods.some((pod) => !isReady(pod) && news.every((each) => this.has(pod, each)));
    if (evicted && isReady(evicted) && hasFailedReplacement)
      this.fail(`w${index} lost a pod after its replacement failed`);
    // A workload that is broken already has nothing to lose.
    if (!pods.every(isReady)) {
      this.noteDisturbance(index);
      return missing.forEach((each) => this.noteTrial({ ...each, index, at: cluster.now, disturbed: true }));
    }
    for (const each of missing) {
      // A restart for another change brings along whatever Restamp was not allowed to see.
      const isUnseen = each.source === "board" && this.hasLackedConsent;
      const trial = { ...each, index, at: cluster.now, disturbed: hasRestarted };
      if (!isUnseen && !pods.some((pod) => this.has(pod, each))) this.checkWave(trial);
      else if (!evicted || !this.trials.some((other) => other.index === index && other.value === each.value))
        this.noteTrial({ ...trial, disturbed: true });
    }
  }

  /** One canary, then three more, and none at all once a pass has seen one fail. */
  private checkWave(trial: Trial): void {
    const { index, source, value } = trial;
    const earlier = this.trials.filter(
      (each) => each.source === source && each.value === value && each.index !== index,
    );
    const failed = earlier.find(({ seenFailing }) => seenFailing);
    if (failed) this.fail(`w${index} was given ${value} after w${failed.index} had failed on it`);
    const isProven = ({ at }: Trial) => trial.at - at >= soak && value.startsWith("good");
    const proven = earlier.filter(isProven).length;
    const counted = earlier.filter((each) => !each.disturbed && !isProven(each)).length;
    if (counted >= (proven === 0 ? 1 : proven < 4 ? 3 : 9)) this.fail(`w${index} was given ${value} beyond its wave`);
    if (proven > 0) this.seen.laterWaves++;
    this.noteTrial(trial);
  }

  private noteTrial(trial: Trial): void {
    const { index, source } = trial;
    this.trials = [...this.trials.filter((each) => each.index !== index || each.source !== source), trial];
  }

  /** With all config good and things quiet, every pod has it, unless something visible stands in the way. */
  checkNothingIsMissed(): void {
    for (const index of this.members.keys()) {
      const row = this.rows.find(({ name }) => name === `w${index}`);
      if (!this.isManaged(index)) continue;
      const wanted = this.cluster.valuesFor(index);
      const isBehind = this.cluster
        .pods(index)
        .some((pod) =>
          Object.entries(this.cluster.valuesIn(pod)).some(
            ([source, value]) => value !== wanted[source] && this.glimpsed.has(`w${index} ${source},${value}`),
          ),
        );
      // Nothing but a doubt excuses old pods that Restamp itself replaces.
      const isReported = row?.outcome === "stale" && (!this.members[index]!.evicts || row.cause === "suspected");
      const isHeld = this.cluster.workload(index)!.metadata.annotations?.[holdKey] !== undefined;
      const isSuspect = Object.entries(this.cluster.valuesFor(index)).some((entry) => this.suspects.has(`${entry}`));
      if (
        isBehind &&
        !(isReported || (row?.cause === "halted" && isSuspect) || (row?.outcome === "deferred" && isHeld))
      ) {
        this.fail(`w${index} has old config, and is ${row?.outcome}`);
      }
    }
  }

  private isManaged(index: number): boolean {
    const object = this.cluster.workload(index);
    if (!object || object.metadata.annotations?.[auto] === "false") return false;
    return this.hasRule || this.members[index]!.optsInBy === "annotation";
  }

  private has(pod: KubeObject, { source, value }: Pick<Trial, "source" | "value">): boolean {
    return this.cluster.valuesIn(pod)[source] === value;
  }
}
