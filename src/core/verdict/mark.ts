import { shortHash } from "../../util/hash.ts";
import { entryOf, groupBy, lowest } from "../../util/lists.ts";
import { hasNamespace } from "../model/namespaces.ts";
import type { Strings } from "../model/objects.ts";
import type { DecisionContext } from "../model/policy.ts";
import { type SourceId, splitSourceId } from "../model/source.ts";
import type { Kind } from "../model/workload.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import { isListed, isOpenEnded, type Rule } from "../selection/rules.ts";
import { neededByName } from "../selection/source-query.ts";
import { decodeStamp, stampIn } from "../stamp/codec.ts";
import { withStampCopy } from "../stamp/copies.ts";
import type { Decision } from "./decision.ts";
import { type Unchanged, unchanged } from "./drift.ts";

/*
 * A workload that matched its stamp still does, unless it or one of its sources has been written since. A mark says
 * which workloads did, and as of when, so that the next pass need not read their sources.
 */

/** Where the sources stood before a pass read any of them. */
export interface Position {
  /** A resourceVersion for each kind of source that can be watched. */
  sources: Strings;
  /** A hash of the namespaces that `--namespace-selector` matched. */
  selected?: string;
}

export interface Mark extends Position {
  /** A hash of the release, the flags, the rules and the key. */
  id: string;
  /** When the last pass began that read everything. */
  readAt: number;
  /** The resourceVersion of each kind's list, by `collectionOf`. */
  workloads: Strings;
  /** The workloads in those lists that did not simply match their stamps, by `tagOf`. */
  exceptions: string[];
}

/** The sources that were created, changed or deleted after a mark. */
export interface Written {
  byNamespace: Map<string, Set<SourceId>>;
  /** Where that is known. `undefined` stands for the whole cluster. */
  watched?: string[];
}

/** One list of workloads. It has no version if it failed. */
export interface Listed {
  kind: Kind;
  version?: string;
}

/** With more, a pass is far from idle, and the mark would be a burden on the Lease. */
const mostExceptions = 2000;

/** Versions of one resource compare as numbers. An aggregated API may use other text, which proves nothing. */
export function isAtMost(version: string | undefined, other: string | undefined): boolean {
  return numberOf(version) <= numberOf(other);
}

function numberOf(version = ""): number {
  return /^\d{1,15}$/.test(version) ? Number(version) : NaN;
}

export function nextMark(
  start: Omit<Mark, "workloads" | "exceptions">,
  lists: Listed[],
  decisions: Decision[],
): Mark | undefined {
  const exceptions = decisions.filter(({ seen }) => !seen.isUnchanged).map(({ workload }) => tagOf(workload));
  const workloads = [...groupBy(lists, ({ kind }) => collectionOf(kind))].flatMap(([collection, some]) => {
    const oldest = lowest(
      some.map(({ version }) => numberOf(version)),
      NaN,
    );
    return Number.isNaN(oldest) ? [] : [[collection, String(oldest)] as const];
  });
  return exceptions.length > mostExceptions
    ? undefined
    : { ...start, workloads: Object.fromEntries(workloads), exceptions };
}

/** Gives what `diff` would say of a workload, where that follows from the mark. Otherwise its sources have to be read. */
export function voucher(
  mark: Mark,
  written: Written,
  context: DecisionContext,
): (workload: ManagedWorkload) => Unchanged | undefined {
  const { sourceKinds, kinds } = context.policy;
  const exceptions = new Set(mark.exceptions);
  const mayLend = kinds.some(({ workloadRef }) => workloadRef);
  const wasUnchanged = (workload: ManagedWorkload): boolean =>
    isAtMost(workload.resourceVersion, mark.workloads[collectionOf(workload.kind)]) &&
    !exceptions.has(tagOf(workload)) &&
    // A Rollout may take its template from another object, which passes leave out for as long as it has no pods.
    !workload.borrowsTemplate &&
    !(mayLend && workload.progress.wanted === 0) &&
    withStampCopy(workload, context) === workload;

  const sharedRules = new Map<Rule, boolean>();
  const mayHaveChanged = (workload: ManagedWorkload): boolean => {
    const local = written.byNamespace.get(workload.namespace) ?? new Set();
    const isAffected = (rule: Rule): boolean =>
      !mark.sources[rule.kind] ||
      (rule.from
        ? entryOf(sharedRules, rule, () => mayPickShared(rule, written))
        : isOpenEnded(rule) && mayPick(rule, local));
    return (
      neededByName(workload, sourceKinds).some(({ id, kind }) => !mark.sources[kind] || local.has(id)) ||
      workload.rules.all.some((rule) => isListed(rule) && sourceKinds.includes(rule.kind) && isAffected(rule))
    );
  };

  return (workload) => {
    const stamp =
      wasUnchanged(workload) && !mayHaveChanged(workload) && stampIn(decodeStamp(workload.stampText, context));
    return stamp ? unchanged(workload, stamp) : undefined;
  };
}

/** An event shows only the labels that a source has now, so any source of its kind may have left a label rule. */
function mayPick(rule: Rule, ids: Set<SourceId>): boolean {
  return [...ids]
    .map(splitSourceId)
    .some(({ kind, name }) => kind === rule.kind && (rule.type !== "name" || rule.pattern.matches(name)));
}

function mayPickShared(rule: Rule, { byNamespace, watched }: Written): boolean {
  const from = rule.from!;
  if (watched && (from === "*" || from.some((namespace) => !watched.includes(namespace)))) return true;
  return [...byNamespace].some(([namespace, ids]) => hasNamespace(from, namespace) && mayPick(rule, ids));
}

function collectionOf({ resource }: Kind): string {
  return `${resource.apiVersion}/${resource.plural}`;
}

/** Two workloads with one tag cost only a needless read. */
function tagOf({ uid }: ManagedWorkload): string {
  return shortHash(uid, 4);
}
