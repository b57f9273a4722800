import { minute, second } from "../../util/duration.ts";
import { compareText, groupBy, unique } from "../../util/lists.ts";
import { isoTime } from "../../util/text.ts";
import { describeFailure } from "../model/causes.ts";
import { describeKeys, type Exposure, keysAtStake, keysOverlap } from "../model/change.ts";
import type { RolloutFailure } from "../model/outcome.ts";
import type { DecisionContext, Key } from "../model/policy.ts";
import { isConfidential, isPossibleName, localId, type Source, type SourceId, splitSourceId } from "../model/source.ts";
import { idOf, pathOf, refOf } from "../model/workload.ts";
import { keyFor } from "../stamp/digest.ts";
import { valueHashOf, versionOf } from "../stamp/values.ts";
import type { Decision } from "../verdict/decision.ts";

/** A version of a source that broke a workload. It outlasts that workload and its stamp. */
export interface Halt {
  namespace: string;
  source: SourceId;
  /** `Kind/name`. Empty where a person has asked for a rollback. */
  workload: string;
  /** For such a halt: the versions to go back from and to. A pass fills in `keys` and `values` from them. */
  rollback?: { from: string; to: string; by?: string };
  /**
   * The keys that changed. Where that is unknown, no edit shows that the right one was corrected, so in its own
   * namespace the halt covers every version until the workload has run with one.
   */
  keys?: string[];
  /** Each holds until it is changed, or until the workload runs with it. There are none if the source had gone. */
  values: HaltedValue[];
  /** For a Secret: the id of the key that the versions are under, where that is known. */
  key?: string;
  /** They are under the Secret's UID, which recognises no copy. */
  byUid?: boolean;
  failure: RolloutFailure;
  detail?: string;
  at: number;
  /** It failed under canary or soak, so this one failure also halts the copies in other namespaces. */
  coversCopies: boolean;
  /** The other namespaces in which it keeps a workload waiting, and since when. */
  copies?: Record<string, number>;
  /** When the source in this namespace was seen to have changed. Its copies may not have. */
  correctedAt?: number;
  /** When a person lifted it. The record stays, or the failure in the stamp would set it again. */
  liftedAt?: number;
  liftedBy?: string;
}

interface HaltedValue {
  /** Absent for the whole source. */
  keys?: string[];
  version: string;
}

/** A halt as it bears on one namespace. On a copy, `workload` is absent: a report names no other namespace's workloads. */
export interface HaltReport extends Pick<Halt, "namespace" | "source" | "keys" | "failure" | "detail" | "at"> {
  workload?: string;
  /** When it ends by itself, if it does. */
  until?: number;
}

/** A halted source as it is now. `undefined` where the pass did not read it. */
export type FindSource = (halt: Halt) => Source | "absent" | undefined;

const mostKeysInUse = 50;

/** How long a halt goes on covering copies after its own source was corrected. */
const copiesCoveredFor = 24 * 60 * minute;

/** The halts after this pass: those that were stored and still hold, and one for each new failure that the stamps show. */
export function nextHalts(stored: Halt[], decisions: Decision[], find: FindSource, context: DecisionContext): Halt[] {
  const bySubject = groupBy(stored, subjectOf);
  const isKnown = (halt: Halt, { seen }: Decision): boolean =>
    (bySubject.get(subjectOf(halt)) ?? []).some(
      ({ at, correctedAt }) => at >= seen.rollout!.state.at && correctedAt === undefined,
    );
  const failures = context.policy.haltOnFailure
    ? decisions.flatMap((decision) => failuresOf(decision, context).filter((halt) => !isKnown(halt, decision)))
    : [];
  if (stored.length === 0) return failures;

  const failedAgain = new Set(failures.map(subjectOf));
  const byPath = new Map(decisions.map((decision) => [pathOf(idOf(decision.workload)), decision.seen]));
  const kept = stored.flatMap((halt) => {
    const seen = byPath.get(`${halt.namespace}/${halt.workload}`);
    // What the workload has since run with is cleared, and what it has failed with again belongs to the new halt.
    const tried = failedAgain.has(subjectOf(halt)) ? seen!.rollout!.sources : seen?.proved;
    const exposure = tried?.find(({ id }) => id === halt.source);
    return (exposure ? afterTrial(halt, exposure, context) : afterReading(halt, find(halt), context)) ?? [];
  });
  return [...kept, ...failures];
}

function afterTrial(halt: Halt, { source, ...exposure }: Exposure, context: DecisionContext): Halt | undefined {
  if (!source) return undefined;
  const isCleared = (value: HaltedValue): boolean =>
    keysOverlap(keysAtStake(exposure), value.keys) && holdsValue(source, halt, value, context.key) !== false;
  const values = halt.values.filter((value) => !isCleared(value));
  if (values.length === 0) return undefined;
  const rest = { ...halt, values, keys: halt.keys && values.flatMap(({ keys }) => keys ?? []) };
  return halt.keys ? afterReading(rest, source, context) : corrected(rest, context);
}

function afterReading(halt: Halt, source: ReturnType<FindSource>, context: DecisionContext): Halt | undefined {
  const { key, now } = context;
  if (halt.correctedAt !== undefined) return now - halt.correctedAt < copiesCoveredFor ? halt : undefined;
  if (source === undefined || (halt.rollback && halt.values.length === 0)) return halt;
  if (halt.values.length === 0)
    return source === "absent" && isPossibleName(splitSourceId(halt.source).name) ? halt : undefined;
  if (source === "absent") return corrected(halt, context);

  const held = halt.values.map((value) => holdsValue(source, halt, value, key));
  if (held.includes(true) && !held.includes(undefined)) {
    if (!key || !isConfidential(source.kind) || halt.key === key.id) return halt;
    // The source still shows what was halted, so it can be put under today's key.
    return {
      ...halt,
      ...haltedValues(
        source,
        halt.values.filter((_, index) => held[index]).map(({ keys }) => keys),
        key,
      ),
    };
  }
  const isInDoubt = held.includes(undefined) || (!halt.keys && !halt.rollback && halt.liftedAt === undefined);
  return isInDoubt ? halt : corrected(halt, context);
}

function corrected(halt: Halt, { now }: DecisionContext): Halt | undefined {
  const goesOn = halt.coversCopies && !halt.byUid && halt.liftedAt === undefined;
  return goesOn ? { ...halt, correctedAt: halt.correctedAt ?? now } : undefined;
}

/** Whether the source has this halted value. `undefined` where it was stored under a key that is not at hand. */
export function holdsValue(
  source: Source,
  halt: Halt,
  { keys, version }: HaltedValue,
  key: Key | undefined,
): boolean | undefined {
  if (versionOf(source, keys, halt.byUid ? undefined : key) === version) return true;
  if (!isConfidential(source.kind) || halt.byUid || (key && halt.key === key.id)) return false;
  const isHome = source.namespace === sourceNamespaceOf(halt);
  if (isHome && (source.whole.written?.at ?? Infinity) + second <= halt.at) return true;
  return key && halt.key === undefined ? false : undefined;
}

/** Whether the source is a version, or a copy of one, that this halt is about. */
export function hasHaltedValue(source: Source, halt: Halt, key: Key | undefined): boolean {
  return halt.values.some((value) => holdsValue(source, halt, value, key));
}

/** Those that stop restarts in their own namespace. */
export function isInForce({ correctedAt, liftedAt }: Halt): boolean {
  return correctedAt === undefined && liftedAt === undefined;
}

/** The namespace of the source itself, which a workload in another may have failed on. */
export function sourceNamespaceOf({ source, namespace }: Pick<Halt, "source" | "namespace">): string {
  return splitSourceId(source).namespace ?? namespace;
}

/** Each halt in its own namespace while it is in force there, and in every other where it keeps a copy waiting. */
export function reportsOf(halts: Halt[]): HaltReport[] {
  return halts.flatMap((halt) => {
    const { namespace, source, workload, keys, failure, detail, at, copies = {} } = halt;
    const onCopies = Object.entries(halt.liftedAt === undefined ? copies : {}).map(([other, since]) => ({
      namespace: other,
      source: localId(source),
      keys,
      failure,
      at: since,
      until: copiesCoveredUntil(halt),
    }));
    return [...(isInForce(halt) ? [{ namespace, source, workload, keys, failure, detail, at }] : []), ...onCopies];
  });
}

export function describeHalt(halt: HaltReport): string {
  const { namespace, source, keys, workload, until } = halt;
  if (workload === "") return `${describeKeys({ id: source, keys })} in ${namespace}: ${describeFailure(halt)}`;
  const where = workload
    ? `: the rollout of ${namespace}/${workload}`
    : ` in ${namespace}: with the same values, a rollout in another namespace`;
  return `${describeKeys({ id: source, keys })}${where} failed: ${describeFailure(halt)}${until === undefined ? "" : `. The halt ends at ${isoTime(until)}`}`;
}

export function copiesCoveredUntil({ correctedAt }: Halt): number | undefined {
  return correctedAt === undefined ? undefined : correctedAt + copiesCoveredFor;
}

/** What judging has to know of the halts. */
export function haltFacts(halts: Halt[]): Pick<DecisionContext, "halted" | "resumedAt"> {
  const [standing, lifted] = [true, false].map((wanted) =>
    halts.filter(({ liftedAt }) => (liftedAt === undefined) === wanted),
  );
  const shown = reportsOf(standing!);
  return {
    halted: shown.length > 0 ? new Set(shown.map(({ source }) => localId(source))) : undefined,
    resumedAt: new Map(lifted!.map(({ namespace, workload, liftedAt }) => [`${namespace}/${workload}`, liftedAt!])),
  };
}

function failuresOf({ workload, seen: { rollout } }: Decision, { key, now }: DecisionContext): Halt[] {
  if (rollout?.state.type !== "failed" || !rollout.state.wasHealthy || rollout.phase !== "failed") return [];
  const { failure, detail, soak, at } = rollout.state;
  return rollout.sources.map(({ id, source, keys, inUse }) => ({
    namespace: workload.namespace,
    source: id,
    workload: refOf(workload),
    keys,
    ...(source
      ? haltedValues(
          source,
          keys?.map((name) => [name]) ?? [inUse && inUse.length <= mostKeysInUse ? inUse : undefined],
          key,
        )
      : { values: [] }),
    failure,
    detail,
    // Another process may have made the restart, by a clock that is a moment ahead.
    at: Math.max(now, at),
    coversCopies: soak !== undefined,
  }));
}

/** Gives a person's halt the values in which the two versions differ. */
export function withValuesOf(halt: Halt, from: Source, to: Source, key: Key | undefined): Halt {
  const differing = unique([...from.keys, ...to.keys])
    .filter((name) => valueHashOf(from, name) !== valueHashOf(to, name))
    .sort(compareText);
  const keys = differing.length > 0 && differing.length <= mostKeysInUse ? differing : undefined;
  return { ...halt, keys, ...haltedValues(from, keys?.map((name) => [name]) ?? [undefined], key) };
}

function haltedValues(
  source: Source,
  keySets: (string[] | undefined)[],
  key: Key | undefined,
): Pick<Halt, "values" | "key" | "byUid"> {
  return {
    values: keySets.map((keys) => ({ keys, version: versionOf(source, keys, key) })),
    key: keyFor(source.kind, key)?.id,
    byUid: (isConfidential(source.kind) && !key) || undefined,
  };
}

function subjectOf({ namespace, workload, source }: Halt): string {
  return `${namespace} ${workload} ${source}`;
}

export function isSameHalt(a: Halt, b: Halt): boolean {
  return subjectOf(a) === subjectOf(b) && a.values[0]?.version === b.values[0]?.version;
}
