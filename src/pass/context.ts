import { readableKey, wholePassKey } from "../core/model/names.ts";
import type { DecisionContext, Policy } from "../core/model/policy.ts";
import type { Sources } from "../core/model/source.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { Decision } from "../core/verdict/decision.ts";
import { acquireLease, type LeaseFacts, type LeaseMemory, readLease } from "../kube/lease.ts";
import type { ClusterCache } from "../observe/cache/cache.ts";
import type { Reader } from "../observe/reader.ts";
import type { OpenView } from "../observe/view.ts";
import type { RecordHistory } from "../state/history.ts";
import { readKey } from "../state/key.ts";
import type { InstallSettings } from "../state/settings.ts";
import type { StateStore } from "../state/state-store.ts";
import type { StrategyContext } from "../strategies/strategy.ts";
import { wholeSecond } from "../util/duration.ts";
import { commaList, compareText } from "../util/lists.ts";
import type { Logger } from "../util/logger.ts";
import type { Coverage } from "./coverage.ts";
import { epochsOf } from "./epochs.ts";

/** What a process that makes many passes keeps between them. `resident.ts` has the one implementation. */
export interface Resident {
  cache: ClusterCache;
  lease: LeaseMemory;
  /** What the Lease said when this process last had it. */
  facts?: LeaseFacts;
  beginPass(options: { mayWrite: boolean; judgesAll: boolean }): void;
  key(read: () => Promise<Uint8Array | undefined>): Promise<Uint8Array | undefined>;
  state(context: Pick<Context, "api" | "stateNamespace">): Promise<StateStore>;
  afterOthersTurn(signal: AbortSignal): Promise<void>;
}

/** What stays the same from one pass to the next. */
export interface Context extends Reader, Pick<StrategyContext, "stamps" | "webhook" | "git"> {
  openView: OpenView;
  log: Logger;
  resident?: Resident;
  /** Reads that began before the Lease was held. */
  beforeReading?: Promise<unknown>;
  /** Under `--shadow`: take no Lease, and write nothing but the history. */
  shadow?: boolean;
  recordHistory: RecordHistory;
  /** For a run from a shell: the namespace of an install whose freezes, halts and approvals hold beside its own. */
  obeys?: string;
  /** For an install: the settings that it publishes. */
  settingsOf?: (policy: Policy) => InstallSettings;
  /** Is shown the decisions of each pass as they were carried out. */
  onDecisions?: (decisions: Decision[]) => Promise<void>;
  /** From `--key-file`. */
  key?: Uint8Array;
  /** The holder's name in the Lease. */
  identity: string;
  lockTimeout: number;
  /** Asks a pass to finish the patches that it has begun, and start no more. */
  signal: AbortSignal;
  /**
   * Narrows what a pass acts on and reports, as a hook does. The other workloads in scope are still judged, because
   * their rollouts count against the budget.
   */
  filter?: WorkloadFilter;
  /** Is shown what each pass has read, with the sources by namespace. */
  onSnapshot?: (workloads: ManagedWorkload[], sources: Map<string, Sources>, only: Coverage) => void;
}

export type WorkloadFilter = (workload: ManagedWorkload, sources: Sources) => boolean;

/** A context while one pass holds the Lease. */
export interface PassContext extends Context, StrategyContext {
  /** What the pure steps know, at this moment by the API server's clock. */
  decisionContext: () => DecisionContext;
  /** What this install has ever been able to read. It tells a right that was lost from one that was never given. */
  readable: Set<string>;
  /** Notes on the Lease that a pass over the whole scope begins. */
  noteWholePass: () => void;
}

/** Runs `work` while holding the Lease. A dry run does not take it, and so keeps nobody waiting. */
export async function withLease<T>(context: Context, work: (context: PassContext) => Promise<T>): Promise<T> {
  const { api, policy, stateNamespace: namespace, identity, lockTimeout: timeoutMs, log, signal, resident } = context;
  const run = async (lease: LeaseFacts, stopped: PassContext["stopped"]): Promise<T> => {
    const [key] = await Promise.all([resident?.key(() => keyFor(context)) ?? keyFor(context), context.beforeReading]);
    const { annotations } = resident ? remember(resident, lease, api.now()) : lease;
    const epochs = epochsOf(resident?.facts ?? lease, { policy, key, now: api.now() });
    const readable = new Set(commaList(annotations[readableKey] ?? ""));
    try {
      return await work({
        ...context,
        stopped,
        readable,
        noteWholePass: () => void (annotations[wholePassKey] = `${Math.floor(api.now())}`),
        decisionContext: () => ({ policy, now: api.now(), key, ...epochs }),
      });
    } finally {
      annotations[readableKey] = [...readable].sort(compareText).join(",");
    }
  };
  if (context.dryRun || context.shadow)
    return run(resident?.facts ?? (await readLease(api, namespace)), () => undefined);

  const lease = await acquireLease(api, { namespace, identity, timeoutMs, log, signal, memory: resident?.lease });
  try {
    if (lease.unlocked) {
      context.warnOnce(
        `going on without the Lease, so passes that overlap may exceed --max-rollouts: ${lease.unlocked}`,
      );
    }
    if (lease.followsOther) await context.beforeReading?.then(() => resident!.afterOthersTurn(signal));
    const stopped = (): string | undefined =>
      signal.aborted ? "Restamp was told to stop" : lease.lost() ? "this pass lost the Lease" : undefined;
    return await run(lease, stopped);
  } finally {
    await lease.release();
  }
}

/** Without a Lease, a process that stays knows from its own start since when Restamp has been looking. */
function remember(resident: Resident, { installedAt, annotations, unlocked }: LeaseFacts, now: number): LeaseFacts {
  if (installedAt !== undefined) resident.facts = { installedAt, annotations, unlocked };
  return (resident.facts ??= { installedAt: wholeSecond(now), annotations: {} });
}

async function keyFor({ api, key, policy, stateNamespace, dryRun, shadow }: Context): Promise<Uint8Array | undefined> {
  return key ?? (policy.sourceKinds.includes("Secret") ? readKey(api, stateNamespace, !dryRun && !shadow) : undefined);
}
