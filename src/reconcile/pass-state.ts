import pMap from "p-map";
import { stateConfigMapName } from "../core/model/names.ts";
import type { Gap, PacingContext } from "../core/pacing/gate.ts";
import { type FindSource, type Halt, hasVersion, nextHalts } from "../core/pacing/halts.ts";
import type { Decision } from "../core/verdict/decision.ts";
import { isForbidden, UnreachableError } from "../kube/errors.ts";
import { parallelGets } from "../snapshot/reader.ts";
import type { ClusterView, Snapshot } from "../snapshot/view.ts";
import type { Workloads } from "../snapshot/workloads.ts";
import { haltsEntry } from "../state/halts.ts";
import { findInstalls } from "../state/install.ts";
import { StateStore } from "../state/state-store.ts";
import { messageOf } from "../util/errors.ts";
import { groupBy } from "../util/lists.ts";
import type { PassContext } from "./context.ts";

/** What pacing needs beyond the stamps, for one pass: the stored halts, and what could not be read. */
export class PassState {
  #halts: Halt[] = [];
  #store: StateStore | undefined;
  #namespace: string | undefined;
  readonly #gaps: Gap[] = [];
  readonly #haltedSources = new Map<string, ReturnType<FindSource>>();
  readonly errors: string[] = [];

  private constructor(private readonly context: PassContext) {}

  /** This comes before the snapshot, so that no halt is compared with a source that is older than the halt. */
  static async read(context: PassContext): Promise<PassState> {
    const state = new PassState(context);
    await state.#open();
    return state;
  }

  get halts(): Halt[] {
    return this.#halts;
  }

  get namespace(): string {
    return this.#namespace ?? this.context.stateNamespace;
  }

  /** Notes the lists that failed, and reads the halted sources, which may have no consumer left. */
  async compareWith({ sources, lists }: Snapshot & Pick<Workloads, "lists">, view: ClusterView): Promise<void> {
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
    const open = this.#halts.filter(
      ({ namespace, correctedAt }) => correctedAt === undefined && view.covers(namespace),
    );
    await pMap(groupBy(open, sourcePath), read, { concurrency: parallelGets });
  }

  /** Brings the halts up to date with these decisions. They are stored before any stamp is, so that none is lost. */
  async pacingContext(decisions: Decision[]): Promise<PacingContext> {
    const { dryRun, stopped, warnOnce, decisionContext, stateNamespace } = this.context;
    const context = decisionContext();
    const next = (halts: Halt[]): Halt[] =>
      nextHalts(halts, decisions, (halt) => this.#haltedSources.get(sourcePath(halt)), context);
    const saved =
      dryRun || stopped()
        ? undefined
        : await this.#store?.update(haltsEntry, next).catch((error: unknown) => {
            warnOnce(withoutState(stateNamespace, "write", error));
            this.#store = undefined;
          });
    this.#halts = saved ?? next(this.#halts);
    return { ...context, halts: this.#halts, gaps: this.#gaps, stateNamespace: this.namespace };
  }

  async #open(): Promise<void> {
    const { api, stateNamespace, findsInstall, readable, warnOnce, dryRun } = this.context;
    try {
      let store = await StateStore.open(api, stateNamespace);
      const installs = findsInstall && !store.exists ? await findInstalls(api) : [];
      if (installs.length === 1) store = await StateStore.open(api, installs[0]!);
      if (store.exists) readable.add(stateConfigMapName);
      this.#halts = store.read(haltsEntry);
      [this.#store, this.#namespace] = [store, store.namespace];
    } catch (error) {
      if (error instanceof UnreachableError) throw error;
      if (isForbidden(error) && (dryRun || !readable.has(stateConfigMapName)))
        return warnOnce(withoutState(stateNamespace, "read", error));
      this.errors.push(`nothing is restarted, because there may be a halt: ${messageOf(error)}`);
      this.#gaps.push({ type: "state", why: `the ConfigMap ${stateNamespace}/${stateConfigMapName}` });
    }
  }
}

function sourcePath({ namespace, source }: Halt): string {
  return `${namespace}/${source}`;
}

function withoutState(namespace: string, verb: string, error: unknown): string {
  return (
    `Restamp cannot ${verb} the ConfigMap ${namespace}/${stateConfigMapName}, so a halt lasts only as long as the ` +
    `failed workload's stamp: ${messageOf(error)}`
  );
}
