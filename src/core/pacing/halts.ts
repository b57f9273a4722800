import { minute } from "../../util/duration.ts";
import { groupBy } from "../../util/lists.ts";
import { type Exposure, keysAtStake, keysOverlap } from "../model/change.ts";
import type { RolloutFailure } from "../model/outcome.ts";
import type { DecisionContext } from "../model/policy.ts";
import { isPossibleName, localId, type Source, type SourceId, splitSourceId } from "../model/source.ts";
import { idOf, pathOf, refOf } from "../model/workload.ts";
import { type Version, versionOf } from "../stamp/values.ts";
import type { Decision } from "../verdict/decision.ts";

/** A version of a source that broke a workload. It outlasts that workload and its stamp. */
export interface Halt {
  namespace: string;
  source: SourceId;
  /** `Kind/name`. */
  workload: string;
  /** The keys that changed. Absent where that is unknown. */
  keys?: string[];
  /** Where it is unknown: the keys that the workload uses, unless it uses all. */
  inUse?: string[];
  /** Absent when the change was that the source had gone. */
  version?: Version;
  failure: RolloutFailure;
  detail?: string;
  at: number;
  /** It failed under canary or soak, so this one failure also halts the copies in other namespaces. */
  coversCopies: boolean;
  /** When the source in this namespace was seen to have changed. Its copies may not have. */
  correctedAt?: number;
  /** When a person lifted it. The record stays, or the failure in the stamp would set it again. */
  liftedAt?: number;
  liftedBy?: string;
  /** Set on a halt that was read from another install's state, and never stored. */
  keptBy?: { namespace: string; key?: Uint8Array };
}

/** A halted source as it is now. `undefined` where the pass did not read it. */
export type FindSource = (halt: Halt) => Source | "absent" | undefined;

export const mostHalts = 200;
const mostKeysInUse = 50;
/** How long a halt goes on covering copies after its own source was corrected. */
const copiesCoveredFor = 24 * 60 * minute;

/** The halts after this pass: those that were stored and still hold, and one for each failure that the stamps show. */
export function nextHalts(stored: Halt[], decisions: Decision[], find: FindSource, context: DecisionContext): Halt[] {
  const { policy, key, now } = context;
  const failures = policy.haltOnFailure ? decisions.flatMap((decision) => failuresOf(decision, context)) : [];
  if (stored.length === 0) return failures;

  const proofs = new Map(
    decisions.flatMap((each) => (each.proved ? [[pathOf(idOf(each.workload)), each.proved]] : [])),
  );
  const bySubject = groupBy(failures, subjectOf);
  const confirmed = new Set<Halt>();
  const kept = stored.flatMap((halt): Halt | [] => {
    // A failure has no version when its workload could not be judged, and the stored halt then knows better.
    const again = bySubject
      .get(subjectOf(halt))
      ?.find((each) => !each.version || each.version.local === halt.version?.local);
    if (again) confirmed.add(again);
    if (again && (again.version || !halt.version)) return halt.correctedAt === undefined ? halt : again;

    if (proofs.get(`${halt.namespace}/${halt.workload}`)?.some((each) => bringsHalted(each, halt, key))) return [];
    if (halt.correctedAt !== undefined) return now - halt.correctedAt < copiesCoveredFor ? halt : [];
    if (!isCorrected(halt, find(halt), key)) return halt;
    return halt.coversCopies && halt.version?.shared && halt.liftedAt === undefined
      ? { ...halt, correctedAt: now }
      : [];
  });
  return [...kept, ...failures.filter((failure) => !confirmed.has(failure))];
}

/** Those that stop restarts in their own namespace. */
export function isInForce({ correctedAt, liftedAt }: Halt): boolean {
  return correctedAt === undefined && liftedAt === undefined;
}

/** Whether this would give a workload the halted version of one of the halt's keys. */
export function bringsHalted(exposure: Exposure, halt: Halt, key: Uint8Array | undefined): boolean {
  const { id, source } = exposure;
  if (localId(id) !== localId(halt.source) || !keysOverlap(keysAtStake(exposure), keysAtStake(halt))) return false;
  return !halt.version || (source !== undefined && hasVersion(source, halt, key));
}

export function hasVersion(source: Source, halt: Halt, key: Uint8Array | undefined): boolean {
  const { local, shared } = versionOf(source, keysAtStake(halt), halt.keptBy?.key ?? key);
  return local === halt.version?.local || (shared !== undefined && shared === halt.version?.shared);
}

/** The namespace of the source itself, which a workload in another may have failed on. */
export function sourceNamespaceOf({ source, namespace }: Pick<Halt, "source" | "namespace">): string {
  return splitSourceId(source).namespace ?? namespace;
}

function isCorrected(halt: Halt, source: ReturnType<FindSource>, key: Uint8Array | undefined): boolean {
  if (source === undefined) return false;
  if (!halt.version) return source !== "absent" || !isPossibleName(splitSourceId(halt.source).name);
  return source === "absent" || !hasVersion(source, halt, key);
}

function failuresOf({ workload, rollout }: Decision, { key, now }: DecisionContext): Halt[] {
  if (rollout?.state.type !== "failed" || !rollout.state.wasHealthy || rollout.phase !== "failed") return [];
  const { failure, detail, soak } = rollout.state;
  return rollout.sources.map(({ id, source, keys, inUse: used }) => {
    const inUse = !keys && used && used.length <= mostKeysInUse ? used : undefined;
    return {
      namespace: workload.namespace,
      source: id,
      workload: refOf(workload),
      keys,
      inUse,
      version: source && versionOf(source, keys ?? inUse, key),
      failure,
      detail,
      at: now,
      coversCopies: soak !== undefined,
    };
  });
}

function subjectOf({ namespace, workload, source }: Halt): string {
  return `${namespace} ${workload} ${source}`;
}

export function isSameHalt(a: Halt, b: Halt): boolean {
  return subjectOf(a) === subjectOf(b) && a.version?.local === b.version?.local;
}
