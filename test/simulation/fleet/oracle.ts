import type { KubeObject } from "../../support/objects.ts";
import { isReady } from "../../support/rollout.ts";
import { holdKey } from "../manifests.ts";
import { auto, type FleetCluster, indexIn, type Setting } from "./cluster.ts";
import type { Member, MemberAction } from "./history.ts";
import { CanaryRule, isCrashing, type Sight } from "./rule.ts";

// Like the other oracle, it imports nothing from src/ and knows only what each container really read.

type Row = { name: string; outcome: string; cause: string; reason: string };

export class FleetOracle {
  hasRule = true;
  hasConsent = true;

  /** How often each situation came up. With too few, the property would prove nothing. */
  private readonly counts = { restarts: 0, evictions: 0, halts: 0, sharedRestarts: 0, losses: 0 };
  private readonly rule: CanaryRule;
  private readonly lines: string[] = [];
  private rows: Row[] = [];
  /** The values that some pod held when it crashed. Restamp cannot tell which of them was at fault. */
  private readonly suspects = new Set<string>();
  /** The values that a pass saw for each workload. One that came and went between two passes leaves no trace. */
  private readonly glimpsed = new Set<string>();
  private readonly replacing = new Set<number>();
  /** Since their last stamp the key was replaced, or a pod started that may have read a value which is gone again. */
  private inDoubt = new Set<number>();
  private hasLackedConsent = false;
  /** The state was lost, and no person has yet said to go on. */
  private isStateLost = false;
  /** Kept, because a pass takes an error from its API for one workload's failure. */
  private breach?: Error;

  constructor(
    protected readonly cluster: FleetCluster,
    private readonly members: Member[],
  ) {
    this.rule = new CanaryRule(cluster, this.isManaged.bind(this), this.fail.bind(this));
    this.rule.observe();
  }

  get seen(): Record<string, number> {
    return { ...this.counts, ...this.rule.seen };
  }

  log(line: string): void {
    this.lines.push(`${(this.cluster.now % 86_400_000) / 1000}s ${line}`);
  }

  fail(breach: string): never {
    throw (this.breach ??= new Error(`${breach}\n${this.lines.join("\n")}`));
  }

  /** Called after every step. */
  observe(): void {
    if (this.breach) throw this.breach;
    this.hasLackedConsent ||= !this.hasConsent;
    const crashed = this.members.flatMap((_, index) => this.cluster.pods(index)).filter(isCrashing);
    for (const pod of crashed)
      for (const entry of Object.entries(this.cluster.valuesIn(pod))) this.suspects.add(`${entry}`);
    this.rule.observe();
  }

  noteAction(index: number, action: MemberAction): void {
    if (["drain", "scale up", "deploy", "undo"].includes(action)) this.inDoubt.add(index);
    this.rule.noteAction(index, action);
  }

  /** Under another key, the Secrets of two namespaces cannot be compared with what was stored. */
  noteNewKey(): void {
    this.rule.forget("Secrets");
    this.inDoubt = new Set(this.members.keys());
  }

  /** A pod that starts long after it was created may have read a newer value than its age shows. */
  noteLateStarts(): void {
    for (const index of this.members.keys())
      if (this.cluster.pods(index).some((pod) => !this.cluster.runOf(pod))) this.inDoubt.add(index);
  }

  /** A stamp with no room for each key cannot tell that the one that changed is not mounted. */
  noteOtherKey(): void {
    for (const [index, { extraSources }] of this.members.entries())
      if (extraSources || this.cluster.padding) this.inDoubt.add(index);
  }

  noteLoss(): void {
    this.isStateLost = true;
    this.counts.losses++;
    this.rule.forget("all");
  }

  noteUnfreeze(): void {
    this.isStateLost = false;
  }

  beforePass(sight: Sight): void {
    this.rule.observe();
    this.rule.notePass(sight);
  }

  afterPass(rows: Row[], { isClear: sawAll }: Sight): void {
    this.rows = rows;
    for (const { name, outcome } of sawAll ? rows : [])
      if (["restamped", "current"].includes(outcome)) this.inDoubt.delete(indexIn(name));
    for (const { name, cause } of rows) if (cause === "unchanged") this.replacing.delete(indexIn(name));
    for (const { name } of sawAll ? rows : []) {
      for (const entry of Object.entries(this.cluster.valuesFor(indexIn(name)))) this.glimpsed.add(`${name} ${entry}`);
    }
    for (const { name, outcome, reason } of rows)
      if (reason !== "up to date") this.log(`  ${name} ${outcome}: ${reason}`);
    if (rows.some(({ cause }) => cause === "halted")) this.counts.halts++;
    if (
      sawAll &&
      !this.hasConsent &&
      rows.some(({ outcome, reason }) => outcome === "restarted" && reason.includes("board"))
    ) {
      this.fail("a source restarted a workload without its consent");
    }
  }

  /** Called at each restart, and with the pod at each eviction. */
  checkRestart(index: number, evicted?: KubeObject): void {
    const { cluster } = this;
    const pods = cluster.pods(index);
    this.counts[evicted ? "evictions" : "restarts"]++;
    if (cluster.workload(index)!.metadata.annotations?.[holdKey]) this.fail(`w${index} was restarted while on hold`);
    if (this.isStateLost) this.fail(`w${index} was restarted after the state was lost`);
    if (pods.length === 0) return;
    const values = cluster.valuesFor(index);
    const settings = Object.keys(values) as Setting[];
    const has = (pod: KubeObject, setting: Setting) => cluster.valuesIn(pod)[setting] === values[setting];
    const missing = settings.filter((each) => pods.some((pod) => !has(pod, each)));
    // A container that starts again in place may or may not have read its config anew.
    const hasRestarted = pods.some(({ status }) => status.containerStatuses?.[0].restartCount > 0);
    const isInDoubt = this.inDoubt.has(index) || hasRestarted;
    // An eviction that is under way goes on through all pods, as a rollout does.
    if (missing.length > 0 || isInDoubt) this.replacing.add(index);
    if (missing.length === 0 && !isInDoubt && !(evicted && this.replacing.has(index)))
      this.fail(`w${index} was restarted without a cause`);
    if (missing.includes("board")) this.counts.sharedRestarts++;

    const hasFailedReplacement = pods.some((pod) => !isReady(pod) && settings.every((each) => has(pod, each)));
    if (evicted && isReady(evicted) && hasFailedReplacement)
      this.fail(`w${index} lost a pod after its replacement failed`);
    // A restart for another change brings along whatever Restamp was not allowed to see.
    const isSeen = (setting: Setting) => setting !== "board" || !this.hasLackedConsent;
    this.rule.check(
      index,
      missing.filter((each) => isSeen(each) && pods.some((pod) => cluster.runOf(pod) && !has(pod, each))),
    );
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

  protected isManaged(index: number): boolean {
    const object = this.cluster.workload(index);
    if (!object || object.metadata.annotations?.[auto] === "false") return false;
    return this.hasRule || this.members[index]!.optsInBy === "annotation";
  }
}
