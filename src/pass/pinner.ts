import pMap from "p-map";
import { own } from "../core/model/objects.ts";
import { currentPins, emptyPinTable, type PinnedWorkload, versionId } from "../core/model/pins.ts";
import type { DecisionContext } from "../core/model/policy.ts";
import { type SourceId, sourceId, type Sources } from "../core/model/source.ts";
import { type PodFacts, refOf, type Workload } from "../core/model/workload.ts";
import { longestQueueWait } from "../core/pacing/budget.ts";
import { freezesInForce, freezesOver } from "../core/pacing/freeze.ts";
import type { PacingInput } from "../core/pacing/gate.ts";
import { type Halt, hasHaltedValue } from "../core/pacing/halts.ts";
import type { Paced } from "../core/pacing/pace.ts";
import { keepsRevision, withRevisions } from "../core/pins/entry.ts";
import { mayBePinned, pinningOf, revisionSignatureOf, signatureOf } from "../core/pins/pinnable.ts";
import {
  asRollback,
  carriedAlong,
  retreatsOf,
  unpinned,
  withPinSteps,
  withRevertProven,
} from "../core/pins/rollback.ts";
import {
  afterCollecting,
  nextTable,
  planEntries,
  type TableContext,
  unusedVersions,
  versionsOf,
} from "../core/pins/table.ts";
import { abandon, type Decision, isRollback, restartOf, withNote } from "../core/verdict/decision.ts";
import { diff, type Drifted, type Unchanged } from "../core/verdict/drift.ts";
import { judge } from "../core/verdict/judge.ts";
import { isConflict, isNotFound, UnreachableError } from "../kube/errors.ts";
import type { PinsRead } from "../observe/pins.ts";
import type { ClusterView } from "../observe/view.ts";
import { isSameTable, type StoredPinTable } from "../state/pin-table.ts";
import { mostConflicts } from "../state/stamp-store.ts";
import { parallelWrites } from "../strategies/strategy.ts";
import { messageOf } from "../util/errors.ts";
import { entryOf, groupBy, unique } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import type { Effects } from "./effects.ts";
import { Ledger } from "./ledger.ts";
import type { PassSettings } from "./settings.ts";

/** The pins and versions of one pass. The decisions are in `core/pins`; this gathers their evidence and has them stored. */
export class Pinner {
  /** Whether a table had to change. */
  hasWork = false;

  /** Why a version could not be made, by `namespace/id`, or a table not be stored, by its namespace. */
  readonly #errors = new Map<string, string>();

  /** The namespaces whose tables this pass has planned. */
  readonly #planned = new Set<string>();

  private constructor(
    private readonly view: ClusterView,
    private readonly settings: PassSettings,
    private readonly read: PinsRead,
    /** Why nothing is known of the pins. */
    private readonly unreadable?: string,
  ) {}

  static async open(view: ClusterView, settings: PassSettings): Promise<Pinner> {
    try {
      const read = await view.pins();
      if (read.whyUnenforced)
        settings.warnOnce(`versions are kept, but no pod is pinned and nothing is rolled back: ${read.whyUnenforced}`);
      return new Pinner(view, settings, read);
    } catch (error) {
      if (error instanceof UnreachableError) throw error;
      return new Pinner(view, settings, { tables: new Map(), versions: new Map() }, messageOf(error));
    }
  }

  /** Whether an unchanged workload's pins are as they should be, so that its pods need not be read. */
  isSettled({ workload, hash }: Unchanged, sources: Sources, context: DecisionContext): boolean {
    return this.#isSettledAs(workload, signatureOf(workload, sources, hash, context));
  }

  /** The same for one whose pins were settled at the mark. Its sources are as they were, but its entry may not be. */
  isStillSettled({ workload, hash }: Unchanged, { policy }: DecisionContext): boolean {
    const entry = this.#entryOf(workload);
    if (!entry) return !mayBePinned(workload, policy);
    return entry.settled?.startsWith(revisionSignatureOf(workload, hash)) === true && this.#isIntact(entry, workload);
  }

  /** Judges a drifted workload with what its pins show, and again against earlier versions if it has to go back. */
  async judge(found: Drifted, gathered: PodFacts = {}, halts: Halt[], context: DecisionContext): Promise<Decision> {
    const { workload, sources } = found;
    const entry = this.read.whyUnenforced
      ? undefined
      : withRevisions(this.#entryOf(workload), workload, gathered.revisions);
    const pins = currentPins(entry);
    const facts = { ...gathered, pins: entry && pins };
    const judged = (each: Drifted): Decision => {
      const decision = judge(each, facts, context);
      return decision.seen.isUnjudged
        ? decision
        : { ...decision, seen: { ...decision.seen, pinning: pinningOf(each, decision, facts.revisions, context) } };
    };
    const decision = judged(found);
    if (!decision.seen.halted) return decision;

    const retreats = retreatsOf(decision, found, pins, this.#tableOf(workload.namespace).table, halts, context);
    if (retreats.length === 0) return withRevertProven(decision, pins);
    const stays = (why: string): Decision => withNote(decision, { type: "not-rolled-back", why });
    const obstacle = this.unreadable ?? this.read.whyUnenforced;
    if (obstacle)
      return stays(`${obstacle}. The way back is in: restamp versions ${retreats[0]!.id} -n ${workload.namespace}`);

    const targets = new Map<SourceId, string>();
    const earlier = new Map(sources.found);
    // Its other pinned sources stay at the versions that it runs.
    for (const { id, source } of found.drift.changes.filter(({ id }) => own(pins, id))) {
      const pinned = source && (await this.view.version(source, pins[id]!.version));
      if (pinned) earlier.set(id, pinned);
    }
    for (const { id, source, halt, candidates } of retreats) {
      for (const name of candidates) {
        const version = await this.view.version(source, name);
        if (!version || hasHaltedValue(version, halt, context.key)) continue;
        earlier.set(id, version);
        targets.set(id, name);
        break;
      }
    }
    if (targets.size === 0)
      return stays(`no earlier version of ${abridged(retreats.map(({ id }) => id))} is known to be good`);
    const back = diff(workload, { ...sources, found: earlier }, context, true);
    if (back.type !== "drifted") return stays(`it cannot run with ${abridged([...targets.values()])}`);
    const rollback = judged(back);
    const others = carriedAlong(rollback, decision, targets);
    return others.length > 0
      ? stays(`it would also get the unproven change to ${abridged(others)}`)
      : asRollback(rollback, targets, retreats.find(({ id }) => targets.has(id))!.halt);
  }

  /** Makes the versions and stores the pins that the paced decisions need. It comes before their restarts, and may add an eviction or give up a restart that depends on a pin which could not be stored. */
  async prepare(paced: Paced, ledger: Ledger, input: PacingInput, effects: Effects): Promise<Decision[]> {
    const byNamespace = groupBy(paced.decisions, ({ workload }) => workload.namespace);
    const prepared = new Map<Decision, Decision>();
    const prepareIn = async (namespace: string): Promise<void> => {
      // The workloads that a hook leaves out keep their entries as they are.
      const decisions = (byNamespace.get(namespace) ?? []).map((each) =>
        ledger.isInFilter(each) ? each : { ...each, seen: { ...each.seen, pinning: undefined } },
      );
      const existing = this.#versionsIn(namespace);
      const context = {
        ...input,
        existing,
        isComplete: input.covers(namespace),
        halts: paced.halts,
        promotions: paced.promotions,
        freezes: freezesInForce(paced.state.freezes, input.now),
      };
      if (!this.unreadable && this.#needsPlan(namespace, decisions, paced.halts)) {
        for (let attempt = 1; !(await this.#store(namespace, decisions, context, effects)); attempt++)
          if (attempt === mostConflicts || !(await this.#readAgain(namespace))) break;
      }
      for (const decision of decisions.filter(({ seen }) => seen.pinning))
        prepared.set(decision, this.#afterStoring(decision, context));
    };
    await pMap(unique([...byNamespace.keys(), ...this.read.tables.keys()]), prepareIn, { concurrency: parallelWrites });
    return paced.decisions.map((decision) => prepared.get(decision) ?? decision);
  }

  /** Removes the versions that no pin and no pod can reach. A failure leaves them for a later pass. */
  async collect(now: number, effects: Effects): Promise<void> {
    const collectIn = async ({ namespace, table, resourceVersion }: StoredPinTable): Promise<void> => {
      const unused = unusedVersions(table, now);
      if (unused.length === 0 || this.#errors.has(namespace)) return;
      try {
        const inUse = await this.view.versionsInUse(namespace);
        const removed = unused.filter((id) => !inUse.has(id));
        // The table goes first, and its resourceVersion shows that nobody has pinned one of them meanwhile.
        await effects.savePins(
          { namespace, resourceVersion, table: afterCollecting(table, unused, removed, now) },
          false,
        );
        for (const id of removed) await effects.deleteVersion(namespace, id);
      } catch (error) {
        this.settings.warnOnce(`unused versions are not removed: ${messageOf(error)}`);
      }
    };
    await pMap(this.read.tables.values(), collectIn, { concurrency: parallelWrites });
  }

  /**
   * A pass covers every namespace that has a rollout, and planning a table takes time for each workload in it. So it is
   * planned where pins may move. What only tidies a table is left to the first round of a pass over the whole scope.
   */
  #needsPlan(namespace: string, decisions: Decision[], halts: Halt[]): boolean {
    const mayMove = ({ workload, seen: { pinning }, action }: Decision): boolean =>
      pinning !== undefined && (action.type !== "none" || !this.#isSettledAs(workload, pinning.signature));
    return (
      (!this.settings.isPartial && !this.#planned.has(namespace)) ||
      halts.some(({ liftedAt }) => liftedAt === undefined) ||
      decisions.some(mayMove)
    );
  }

  /**
   * Versions are made before the table names them, so a pass that is killed in between leaves every pod able to start.
   * Returns false if another install or a person has written the table since it was read.
   */
  async #store(namespace: string, decisions: Decision[], context: TableContext, effects: Effects): Promise<boolean> {
    this.#planned.add(namespace);
    const stored = this.#tableOf(namespace);
    const { workloads, wanted } = planEntries(stored.table, decisions, context);
    for (const version of wanted) {
      const id = sourceId(version.source.kind, version.name);
      if (this.#errors.has(`${namespace}/${id}`)) continue;
      await effects.createVersion(version).then(
        () => this.#versionsIn(namespace).add(id),
        (error: unknown) => this.#errors.set(`${namespace}/${id}`, messageOf(error)),
      );
    }
    const table = nextTable(stored.table, workloads, decisions, context);
    if (isSameTable(table, stored.table) || this.#errors.has(namespace)) return true;
    this.hasWork = true;
    try {
      this.read.tables.set(namespace, await effects.savePins({ ...stored, table }, decisions.some(dependsOnPins)));
      return true;
    } catch (error) {
      this.#errors.set(namespace, messageOf(error));
      return !isConflict(error) && !isNotFound(error);
    }
  }

  /** Tells whether that worked. If not, the error of the write stands. */
  async #readAgain(namespace: string): Promise<boolean> {
    const read = await this.view.pins([namespace]).catch(() => undefined);
    if (!read) return false;
    this.#errors.delete(namespace);
    this.read.tables.set(namespace, read.tables.get(namespace) ?? { namespace, table: emptyPinTable });
    const existing = this.#versionsIn(namespace);
    existing.clear();
    for (const id of read.versions.get(namespace) ?? []) existing.add(id);
    return true;
  }

  #afterStoring(decision: Decision, context: TableContext): Decision {
    const { workload, seen } = decision;
    const { namespace } = workload;
    const { sources, signature } = seen.pinning!;
    const tableError = signature === "" ? undefined : (this.unreadable ?? this.#errors.get(namespace));
    const error =
      tableError ??
      sources.map(({ id, version }) => this.#errors.get(`${namespace}/${versionId(id, version)}`)).find(Boolean);
    const isPinned = this.#entryOf(workload) !== undefined || seen.pods?.some(({ versions }) => versions);
    // Such a restart would bring the very config that it is meant to replace.
    if (error && (isRollback(decision) || (tableError && dependsOnPins(decision) && isPinned))) {
      return abandon(decision, "failed", { type: "pin-failed", error });
    }
    if (tableError) return unpinned(decision, tableError);
    if (this.read.whyUnenforced) return decision;
    const stepped = withPinSteps(decision, this.#entryOf(workload), context.halts, {
      ...context,
      isFrozen: freezesOver(namespace, context.freezes).length > 0,
      exists: (id) => context.existing.has(id),
    });
    if (error) return unpinned(stepped, error);
    // A CronJob's pin moves once another workload has proven the version, which may happen in any namespace.
    const awaitsProof = workload.kind.runs && !this.#isSettledAs(workload, signature);
    return awaitsProof ? { ...stepped, requeueAt: stepped.requeueAt ?? context.now + longestQueueWait } : stepped;
  }

  #isSettledAs(workload: Workload, signature: string): boolean {
    const entry = this.#entryOf(workload);
    return entry ? entry.settled === signature && this.#isIntact(entry, workload) : signature === "";
  }

  #isIntact(entry: PinnedWorkload, { uid, namespace }: Workload): boolean {
    const existing = this.#versionsIn(namespace);
    return entry.uid === uid && versionsOf(entry).every((id) => existing.has(id));
  }

  #tableOf(namespace: string): StoredPinTable {
    return this.read.tables.get(namespace) ?? { namespace, table: emptyPinTable };
  }

  #entryOf(workload: Workload): PinnedWorkload | undefined {
    return own(this.#tableOf(workload.namespace).table.workloads, refOf(workload));
  }

  #versionsIn(namespace: string): Set<SourceId> {
    return entryOf(this.read.versions, namespace, () => new Set<SourceId>());
  }
}

/** With no pin, or the one from before, its new pods would not get what the restart is for. */
function dependsOnPins(decision: Decision): boolean {
  const restart = restartOf(decision);
  return restart !== undefined && (isRollback(decision) || keepsRevision(restart.origin.strategy, decision.workload));
}
