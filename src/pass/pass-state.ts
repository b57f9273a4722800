import pMap from "p-map";
import { haltEntries, restartEntries } from "../core/history/entries.ts";
import { stateConfigMapName } from "../core/model/names.ts";
import type { Approval } from "../core/pacing/approval.ts";
import { type Freeze, freezesInForce } from "../core/pacing/freeze.ts";
import type { Gap, PacingContext } from "../core/pacing/gate.ts";
import { type FindSource, type Halt, hasVersion, isSameHalt, nextHalts } from "../core/pacing/halts.ts";
import type { Decision } from "../core/verdict/decision.ts";
import { isForbidden, UnreachableError } from "../kube/errors.ts";
import { parallelGets } from "../observe/reader.ts";
import type { ClusterView, FullSnapshot } from "../observe/view.ts";
import { approvalsEntry, freezesEntry } from "../state/brakes.ts";
import { haltsEntry } from "../state/halts.ts";
import { readKey } from "../state/key.ts";
import { rulesEntry, settingsEntry, settingsInForce, withSettings } from "../state/settings.ts";
import { StateStore } from "../state/state-store.ts";
import { messageOf } from "../util/errors.ts";
import { groupBy } from "../util/lists.ts";
import type { PassContext } from "./context.ts";

/** What pacing needs beyond the stamps, for one pass: the stored halts, freezes and approvals, and what could not be read. */
export class PassState {
  #halts: Halt[] = [];
  #store: StateStore | undefined;
  #storedHalts: Halt[] = [];
  #freezes: Freeze[] = [];
  #approvals: Approval[] = [];
  /** Those of the install that this run obeys. They are never written. */
  #installHalts: Halt[] = [];
  readonly #gaps: Gap[] = [];
  readonly #haltedSources = new Map<string, ReturnType<FindSource>>();
  readonly errors: string[] = [];

  private constructor(private readonly context: PassContext) {}

  /** This comes before the snapshot, so that no halt is compared with a source that is older than the halt. */
  static async read(context: PassContext): Promise<PassState> {
    const state = new PassState(context);
    await state.#open();
    if (context.obeys) await state.#openInstall(context.obeys);
    return state;
  }

  /** Where both have a halt, the install's counts, since that is where a person lifts it. */
  get halts(): Halt[] {
    const theirs = this.#installHalts;
    return [...theirs, ...this.#halts.filter((halt) => !theirs.some((other) => isSameHalt(halt, other)))];
  }

  get hasUnsavedHalts(): boolean {
    const stored = this.#storedHalts;
    const fitting = haltsEntry.bounded(this.#halts);
    return (
      this.#store !== undefined && (fitting.length !== stored.length || fitting.some((halt) => !stored.includes(halt)))
    );
  }

  get freezes(): Freeze[] {
    return freezesInForce(this.#freezes, this.context.api.now());
  }

  /** Adds what this pass did to the history, and publishes the install's settings if they have changed. */
  async record(decisions: Decision[]): Promise<void> {
    const { dryRun, shadow, recordHistory, onDecisions } = this.context;
    await onDecisions?.(decisions);
    if (dryRun || shadow) return;
    // One that has just ended goes in too, in case the pass that began it was killed.
    const halts = this.#store ? [...this.#halts, ...this.#storedHalts] : [];
    const newsworthy = halts.filter((halt) => halts.filter((other) => isSameHalt(halt, other)).length === 1);
    await Promise.all([
      recordHistory([...restartEntries(decisions), ...newsworthy.flatMap(haltEntries)]),
      this.#publish(decisions.some(({ written }) => written)),
    ]);
  }

  /** A one-shot run that had nothing to do creates no ConfigMap for this alone. */
  async #publish(hasWritten: boolean): Promise<void> {
    const { api, policy, settingsOf, warnOnce } = this.context;
    const [store, settings] = [this.#store, settingsOf?.(policy)];
    if (!store || !settings || !(store.exists || hasWritten || settings.runner === "loop")) return;
    try {
      await store.update(settingsEntry, (all) => withSettings(all, settings, api.now()));
      const isInForce = settingsInForce(store.read(settingsEntry))?.rules === settings.rules;
      if (isInForce) await store.update(rulesEntry, () => policy.central?.text ?? "");
    } catch (error) {
      if (!isForbidden(error)) warnOnce(`the install's settings are not published: ${messageOf(error)}`);
    }
  }

  /** Notes the lists that failed, and reads the halted sources, which may have no consumer left. */
  async compareWith({ sources, lists }: FullSnapshot, view: ClusterView): Promise<void> {
    const { readable } = this.context;
    const { key } = this.context.decisionContext();
    for (const { kind, namespace, error } of lists) {
      if (error === undefined) readable.add(kind.resource.plural);
      else {
        // One tenant can take Restamp's rights away in its own namespace, and must not stop the others by that.
        const where = isForbidden(error) ? namespace : undefined;
        const neverReadable = isForbidden(error) && !readable.has(kind.resource.plural);
        this.#gaps.push({
          type: "workloads",
          kind: kind.name,
          namespace: where,
          why: kind.resource.plural,
          neverReadable,
        });
      }
    }

    const read = async ([id, halts]: [string, Halt[]]): Promise<void> => {
      const { namespace, source } = halts[0]!;
      const known = sources.get(namespace)?.found.get(source);
      // What a cache holds may be older than the halt, so only a live read can show a correction.
      const isStillHalted = known && halts.every((each) => hasVersion(known, each, key));
      const found = isStillHalted ? known : await view.source(namespace, source).catch(() => undefined);
      this.#haltedSources.set(id, found);
    };
    const open = [...this.#installHalts, ...this.#halts].filter(
      ({ namespace, correctedAt }) => correctedAt === undefined && view.covers(namespace),
    );
    await pMap(groupBy(open, sourcePath), read, { concurrency: parallelGets });
  }

  /** Brings the halts up to date with these decisions. They are stored before any stamp is, so that none is lost. */
  async pacingContext(decisions: Decision[]): Promise<PacingContext> {
    const { dryRun, shadow, stopped, warnOnce, decisionContext, stateNamespace } = this.context;
    const context = decisionContext();
    const next = (halts: Halt[]): Halt[] =>
      nextHalts(halts, decisions, (halt) => this.#haltedSources.get(sourcePath(halt)), context);
    const saved =
      dryRun || shadow || stopped()
        ? undefined
        : await this.#store?.update(haltsEntry, next).catch((error: unknown) => {
            warnOnce(withoutState(stateNamespace, "write", error));
            this.#store = undefined;
          });
    this.#halts = saved ?? next(this.#halts);
    const theirs = this.#installHalts;
    if (theirs.length > 0)
      this.#installHalts = next(theirs).filter((halt) => theirs.some((other) => isSameHalt(halt, other)));
    return {
      ...context,
      halts: this.halts,
      freezes: this.#freezes,
      approvals: this.#approvals,
      gaps: this.#gaps,
      stateNamespace,
    };
  }

  async #open(): Promise<void> {
    const { api, stateNamespace, readable, warnOnce, dryRun } = this.context;
    try {
      const store = await (this.context.resident?.state(this.context) ?? StateStore.open(api, stateNamespace));
      if (store.exists) readable.add(stateConfigMapName);
      else if (readable.has(stateConfigMapName)) {
        warnOnce(`the ConfigMap ${stateNamespace}/${stateConfigMapName} was deleted, and with it any freeze or halt`);
      }
      this.#halts = this.#storedHalts = store.read(haltsEntry);
      this.#freezes = store.read(freezesEntry);
      this.#approvals = store.read(approvalsEntry);
      this.#store = store;
    } catch (error) {
      if (error instanceof UnreachableError) throw error;
      if (isForbidden(error) && (dryRun || !readable.has(stateConfigMapName)))
        return warnOnce(withoutState(stateNamespace, "read", error));
      this.#noteUnreadable(stateNamespace, error);
    }
  }

  async #openInstall(namespace: string): Promise<void> {
    const { api, warnOnce } = this.context;
    try {
      const store = await StateStore.open(api, namespace);
      const halts = store.read(haltsEntry);
      // Only the install's key recognises the copies of a Secret that it has halted.
      const needsKey = halts.some(({ source }) => source.startsWith("Secret/"));
      const keptBy = { namespace, key: needsKey ? await readKey(api, namespace, false) : undefined };
      this.#installHalts = halts.map((halt) => ({ ...halt, keptBy }));
      this.#freezes = [...store.read(freezesEntry), ...this.#freezes];
      this.#approvals = [...store.read(approvalsEntry), ...this.#approvals];
    } catch (error) {
      if (error instanceof UnreachableError) throw error;
      if (isForbidden(error)) return warnOnce(withoutState(namespace, "read", error));
      this.#noteUnreadable(namespace, error);
    }
  }

  #noteUnreadable(namespace: string, error: unknown): void {
    this.errors.push(`nothing is restarted, because there may be a halt or a freeze: ${messageOf(error)}`);
    this.#gaps.push({ type: "state", why: `the ConfigMap ${namespace}/${stateConfigMapName}` });
  }
}

function sourcePath({ namespace, source }: Halt): string {
  return `${namespace}/${source}`;
}

function withoutState(namespace: string, verb: string, error: unknown): string {
  return (
    `Restamp cannot ${verb} the ConfigMap ${namespace}/${stateConfigMapName}, so ${verb === "read" ? "no freeze is seen, and " : ""}a halt lasts only as long as the ` +
    `failed workload's stamp: ${messageOf(error)}`
  );
}
