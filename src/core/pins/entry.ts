import { mapValues } from "../../util/lists.ts";
import { own } from "../model/objects.ts";
import { currentPins, type Pin, type PinnedWorkload, type Pins, versionId } from "../model/pins.ts";
import type { DecisionContext } from "../model/policy.ts";
import type { Source, SourceId } from "../model/source.ts";
import type { StrategyTraits } from "../model/strategy.ts";
import type { Pod, Revision, Workload } from "../model/workload.ts";
import { commitOf, rolloutOf, type Stamp } from "../stamp/state.ts";
import { isOtherContent } from "../stamp/versions.ts";
import { type Decision, type Pinning, type Restart, restartOf } from "../verdict/decision.ts";
import { revisionKeyOf, templateKeyOf } from "./keys.ts";

// One workload's entry in its namespace's PinTable, from one pass to the next.

export interface EntryContext extends DecisionContext {
  /** Whether a version with this id exists in the workload's namespace. */
  exists: (id: SourceId) => boolean;
  /** For a task, which proves nothing itself: the pin that it should have instead of the source as it is, if any. */
  insteadOf: (source: Source, pin: Pin | undefined) => Pin | undefined;
}

type Pinnable = Pinning["sources"][number];

/** The entry with the pins of a restart's token moved to the revision that the controller has since made for it. */
export function withRevisions(
  stored: PinnedWorkload | undefined,
  workload: Workload,
  revisions: Revision[] | undefined,
): PinnedWorkload | undefined {
  if (stored?.uid !== workload.uid) return undefined;
  // A deploy may refer to keys that its earlier versions lack.
  const { fingerprint: template } = workload.template;
  if (workload.kind.runs)
    return {
      ...stored,
      revisions: stored.template === template ? stored.revisions : {},
      newest: templateKeyOf(workload),
      template,
    };
  if (!revisions) return stored;

  const { next } = stored;
  const newest = workload.kind.revisions!.newest(workload, revisions);
  const isNextNewest =
    next?.count === workload.template.token?.count && next?.template === workload.template.fingerprint;
  const made =
    next &&
    (isNextNewest
      ? newest
      : revisions.toSorted((a, b) => a.number - b.number).find(({ template }) => template.token?.count === next.count));
  const alive = new Set(revisions.map((revision) => revisionKeyOf(workload, revision)));
  const kept = Object.entries(stored.revisions).filter(([key]) => alive.has(key) || (key === next?.key && !made));
  const moved = made ? [[revisionKeyOf(workload, made), stored.revisions[next.key] ?? {}] as const] : [];
  return {
    ...stored,
    revisions: Object.fromEntries([...kept, ...moved]),
    newest: newest ? revisionKeyOf(workload, newest) : next && isNextNewest ? next.key : undefined,
    next: made ? undefined : next,
  };
}

/** The entry that the decision calls for. It may name versions that have yet to be made. */
export function nextEntry(
  decision: Decision,
  stored: PinnedWorkload | undefined,
  context: EntryContext,
): PinnedWorkload | undefined {
  const { workload, seen } = decision;
  const { sources, revisions, signature } = seen.pinning!;
  if (signature === "") return undefined;
  const blank = { uid: workload.uid, install: context.install ?? "", revisions: {} };
  const entry = withRevisions(stored?.uid === workload.uid ? stored : blank, workload, revisions)!;
  const before = { ...currentPins(stored), ...currentPins(entry) };
  const newestSince = entry.newest === stored?.newest ? stored?.newestSince : context.now;

  const isAlive = ([id, pin]: [SourceId, Pin]): boolean => context.exists(versionId(id, pin.version));
  const pinOf = ({ id, version, digest }: Pinnable, by: Pin["by"]): Pin => {
    const earlier = own(before, id);
    return earlier?.digest === digest && isAlive([id, earlier]) ? earlier : { version, digest, since: context.now, by };
  };
  const next = entry.next && isStillComing(entry.next.count, seen.stamp) ? entry.next : undefined;
  // A pin never names a version that does not exist, or a source that has since been exempted.
  const pinsBy: Record<string, Pins> = mapValues(entry.revisions, (pins) =>
    Object.fromEntries(Object.entries(pins).filter((pin) => isAlive(pin) && !isExempted(pin[0], decision))),
  );
  if (entry.next && !next) delete pinsBy[entry.next.key];
  for (const key of outOfReach(decision)) if (key !== entry.newest) delete pinsBy[key];

  if (entry.newest !== undefined && (workload.kind.runs || revisions)) {
    const present = pinsBy[entry.newest] ?? {};
    const pins = sources.flatMap((each) => {
      const pin = own(present, each.id);
      const wanted = each.waits || keepsPin(decision, each, pin) ? pin : pinOf(each, "deploy");
      const chosen =
        workload.kind.runs && !restartOf(decision) ? (context.insteadOf(each.source, pin) ?? wanted) : wanted;
      return chosen ? [[each.id, chosen] as const] : [];
    });
    if (workload.kind.runs) for (const key in pinsBy) delete pinsBy[key];
    pinsBy[entry.newest] = Object.fromEntries(pins);
  }

  const restart = restartOf(decision);
  const key = restart && keyAfter(restart, workload, entry.newest);
  if (key === undefined) {
    const pins = pinsBy[entry.newest ?? ""];
    const isComplete =
      !next &&
      sources.every(({ id, digest }) => own(pins, id)?.digest === digest) &&
      !namesLostVersion(seen.pods, context);
    return { ...entry, revisions: pinsBy, newestSince, next, settled: isComplete ? signature : undefined };
  }

  if (next) delete pinsBy[next.key];
  pinsBy[key] = Object.fromEntries(
    sources.map((each) => [each.id, pinOf(each, restart!.origin.isRollback ? "rollback" : "restart")]),
  );
  const isByToken = key === templateKeyOf(workload, restart!.token);
  return {
    ...entry,
    revisions: pinsBy,
    newest: restart!.origin.strategy.outcome === "committed" ? entry.newest : key,
    newestSince: context.now,
    next: isByToken ? { key, count: restart!.token.count, template: workload.template.fingerprint } : undefined,
    settled: undefined,
  };
}

/** The keys of the revisions that have no pods, other than the newest and the one that an undo would bring back. */
function outOfReach({ workload, seen: { pinning, pods } }: Decision): string[] {
  const earlier = pinning!.revisions?.toSorted((a, b) => a.number - b.number).slice(0, -2) ?? [];
  return earlier
    .filter(({ name }) => pods?.every(({ revision }) => revision !== name))
    .map((each) => revisionKeyOf(workload, each));
}

/** A revision keeps what it runs, also after a rollback to it. Its pin moves only when its pods have got new content. */
function keepsPin({ workload, verdict }: Decision, { id, digest }: Pinnable, pin: Pin | undefined): boolean {
  if (!pin) return false;
  const hasMoved =
    workload.kind.runs !== undefined || (verdict.cause.type === "pods-current" && verdict.changed.includes(id));
  // A digest under an earlier key tells nothing, and the stamp says that the content is the same.
  return pin.digest === digest || (isOtherContent(pin, digest) && !hasMoved);
}

/** The workload uses the source, and it can no longer be pinned. Earlier revisions may use others, which stay. */
function isExempted(id: SourceId, { workload, seen }: Decision): boolean {
  return workload.references.some((each) => each.id === id) && !seen.pinning!.sources.some((each) => each.id === id);
}

/** The restart with this count was made or committed, and its revision is yet to appear. */
function isStillComing(count: number, stamp: Stamp | undefined): boolean {
  return commitOf(stamp)?.count === count || (stamp?.count === count && rolloutOf(stamp) !== undefined);
}

/** The key of the revision whose pods the restart brings. */
function keyAfter(
  { origin, token, restores }: Restart,
  workload: Workload,
  newest: string | undefined,
): string | undefined {
  if (restores) return revisionKeyOf(workload, restores.revision);
  return keepsRevision(origin.strategy, workload) ? newest : templateKeyOf(workload, token);
}

export function keepsRevision({ keepsRevision, replacedBy }: StrategyTraits, { kind }: Workload): boolean {
  return keepsRevision === true || replacedBy === "restamp" || kind.runs !== undefined;
}

export function lostVersionsOf({ versions = {} }: Pod, { exists }: Pick<EntryContext, "exists">): string[] {
  return Object.entries(versions).flatMap(([id, name]) => (exists(versionId(id, name)) ? [] : name));
}

function namesLostVersion(pods: Pod[] = [], context: EntryContext): boolean {
  return pods.some((pod) => lostVersionsOf(pod, context).length > 0);
}
