import pMap from "p-map";
import { haltChanges, type HistoryEntry } from "../core/history/entries.ts";
import { readableKey, stateConfigMapName, stateKeptKey } from "../core/model/names.ts";
import type { DecisionContext } from "../core/model/policy.ts";
import type { Gap, PacingInput } from "../core/pacing/gate.ts";
import { type FindSource, type Halt, hasHaltedValue, withValuesOf } from "../core/pacing/halts.ts";
import { emptyState, type State } from "../core/pacing/state.ts";
import { isForbidden, isNotFound, UnreachableError } from "../kube/errors.ts";
import { parallelGets } from "../observe/reader.ts";
import type { ClusterView, FullSnapshot } from "../observe/view.ts";
import { rulesEntry, settingsEntry, settingsInForce, withSettings } from "../state/settings.ts";
import { changeState, mostStateConflicts, StateStore } from "../state/state-store.ts";
import { keptEntry, pacingEntry } from "../state/state.ts";
import { messageOf } from "../util/errors.ts";
import { commaList, compareText, groupBy } from "../util/lists.ts";
import type { Effects } from "./effects.ts";
import type { PassSettings } from "./settings.ts";

/** The halts, promotions, freezes and approvals, as one pass reads and stores them, and what it could not read. */
export class StoredState {
  current = emptyState;
  readonly errors: string[] = [];

  /** Absent where the state cannot be read or stored. */
  #store: StateStore | undefined;
  #haltsAtStart: Halt[] = [];
  #isLost = false;
  #conflicts = 0;
  readonly #gaps: Gap[] = [];
  readonly #haltedSources = new Map<string, ReturnType<FindSource>>();
  /** What this install has ever been able to read. It tells a right that was lost from one that was never given. */
  readonly #readable: Set<string>;

  private constructor(
    private readonly view: ClusterView,
    private readonly settings: PassSettings,
  ) {
    this.#readable = new Set(commaList(settings.notes[readableKey] ?? ""));
  }

  /** This comes before the snapshot, so that no halt is compared with a source that is older than the halt. */
  static async read(view: ClusterView, settings: PassSettings): Promise<StoredState> {
    const state = new StoredState(view, settings);
    try {
      state.#take(await view.state());
    } catch (error) {
      if (error instanceof UnreachableError) throw error;
      state.#doWithout("read", error, !state.#readable.has(stateConfigMapName) || settings.isPreview === true);
    }
    return state;
  }

  /** Notes the lists that failed, and reads the halted sources, which may have no consumer left. */
  async compareWith({ sources, lists }: FullSnapshot): Promise<void> {
    for (const { kind, namespace, error } of lists) {
      const { plural } = kind.resource;
      if (error === undefined) this.#readable.add(plural);
      else {
        // One tenant can take Restamp's rights away in its own namespace, and must not stop the others by that.
        const where = isForbidden(error) ? namespace : undefined;
        const neverReadable = isForbidden(error) && !this.#readable.has(plural);
        this.#gaps.push({ type: "workloads", kind: kind.name, namespace: where, why: plural, neverReadable });
      }
    }

    const read = async ([path, halts]: [string, Halt[]]): Promise<void> => {
      const { namespace, source } = halts[0]!;
      const known = sources.get(namespace)?.found.get(source);
      // What a cache holds may be older than the halt, so only a live read can show a correction.
      const isStillHalted = known && halts.every((each) => hasHaltedValue(known, each, this.settings.facts.key));
      this.#haltedSources.set(
        path,
        isStillHalted ? known : await this.view.source(namespace, source).catch(() => undefined),
      );
    };
    const open = this.current.halts.filter(
      ({ namespace, correctedAt }) => correctedAt === undefined && this.view.covers(namespace),
    );
    await pMap(groupBy(open, sourcePath), read, { concurrency: parallelGets });
    this.current = {
      ...this.current,
      halts: await pMap(this.current.halts, (halt) => this.#withValues(halt), { concurrency: parallelGets }),
    };
  }

  pacingInput(context: DecisionContext): PacingInput {
    const { stateNamespace, seesAllWorkloads } = this.settings;
    const hides = (gap: Gap, namespace: string): boolean =>
      gap.type === "workloads" && !gap.neverReadable && (gap.namespace ?? namespace) === namespace;
    return {
      ...context,
      stateNamespace,
      gaps: this.#gaps,
      isStateLost: this.#isLost,
      findSource: (halt) => this.#haltedSources.get(sourcePath(halt)),
      covers: (namespace) =>
        seesAllWorkloads && this.view.covers(namespace) && !this.#gaps.some((gap) => hides(gap, namespace)),
    };
  }

  /** Returns false if pacing has to be done again, because the state has changed or could not be stored. */
  async save(state: State, effects: Effects): Promise<boolean> {
    const store = this.#store;
    try {
      const isSaved = !store || (await effects.saveState(store, pacingEntry, state));
      if (!isSaved && ++this.#conflicts === mostStateConflicts) throw new Error("others keep changing it");
      this.current = isSaved ? state : store.read(pacingEntry);
      return isSaved;
    } catch (error) {
      if (error instanceof UnreachableError) throw error;
      this.#doWithout("write", error, !this.#isLost && !this.settings.notes[stateKeptKey]);
      return false;
    }
  }

  /** `undefined` where there is nowhere to store it. */
  get isSaved(): boolean | undefined {
    return this.#store?.holds(pacingEntry, this.current);
  }

  /** The halts that began or ended in this pass. */
  history(now: number): HistoryEntry[] {
    return this.#store ? haltChanges(this.#haltsAtStart, this.current.halts, now) : [];
  }

  /** Publishes the install's settings if they have changed, and notes what a later pass may expect to find. */
  async close(effects: Effects, hasWritten: boolean): Promise<void> {
    const { published, clock, policy, warnOnce } = this.settings;
    const store = this.#store;
    try {
      // A one-shot run that had nothing to do creates no ConfigMap for this alone.
      if (store && published && (store.exists || hasWritten || published.runner === "loop")) {
        const all = await changeState(effects.saveState, store, settingsEntry, (stored) =>
          withSettings(stored, published, clock()),
        );
        if (settingsInForce(all)?.rules === published.rules)
          await changeState(effects.saveState, store, rulesEntry, () => policy.central?.text ?? "");
      }
    } catch (error) {
      if (!isForbidden(error)) warnOnce(`the install's settings are not published: ${messageOf(error)}`);
    }
    if (store?.exists) {
      this.#readable.add(stateConfigMapName);
      // If this fails, the Lease says nothing of it, and the next pass tries again.
      await effects.saveState(store, keptEntry, true).catch(() => false);
      if (store.holds(keptEntry, true)) effects.noteOnLease({ [stateKeptKey]: "true" });
    }
    effects.noteOnLease({ [readableKey]: [...this.#readable].sort(compareText).join(",") });
  }

  /** Whoever asks for a rollback may not be able to read the source, so the halt only names two versions at first. */
  async #withValues(halt: Halt): Promise<Halt> {
    const source = this.#haltedSources.get(sourcePath(halt));
    if (!halt.rollback || halt.values.length > 0 || typeof source !== "object") return halt;
    const [from, to] = await Promise.all(
      [halt.rollback.from, halt.rollback.to].map((name) => this.view.version(source, name).catch(() => undefined)),
    );
    return from && to ? withValuesOf(halt, from, to, this.settings.facts.key) : halt;
  }

  #take(store: StateStore): void {
    if (store.exists) this.#readable.add(stateConfigMapName);
    this.#isLost = store.exists
      ? Boolean(this.settings.notes[stateKeptKey]) && !store.read(keptEntry)
      : this.#readable.has(stateConfigMapName);
    this.current = store.read(pacingEntry);
    this.#haltsAtStart = this.current.halts;
    this.#store = store;
  }

  /** An install that was never given the right goes on without a state. Any other restarts nothing. */
  #doWithout(verb: "read" | "write", error: unknown, wasNeverGiven: boolean): void {
    const { stateNamespace, warnOnce } = this.settings;
    const name = `the ConfigMap ${stateNamespace}/${stateConfigMapName}`;
    this.#store = undefined;
    if (wasNeverGiven && (isForbidden(error) || isNotFound(error))) {
      const loss = `${verb === "read" ? "no freeze is seen, and " : ""}a halt lasts only as long as the failed workload's stamp`;
      return warnOnce(`Restamp cannot ${verb} ${name}, so ${loss}: ${messageOf(error)}`);
    }
    const why = this.#isLost
      ? `${name} was deleted, with any freeze or halt in it. Create it again`
      : verb === "read"
        ? "there may be a halt or a freeze"
        : `${name} cannot be written`;
    this.errors.push(`nothing is restarted, because ${why}: ${messageOf(error)}`);
    this.#gaps.push({ type: "state", why: name });
  }
}

function sourcePath({ namespace, source }: Halt): string {
  return `${namespace}/${source}`;
}
