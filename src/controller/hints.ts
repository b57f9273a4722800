import pMap from "p-map";
import type { SourceObject, Strings } from "../core/model/objects.ts";
import {
  type Source,
  type SourceId,
  sourceId,
  type SourceKind,
  sourceKinds,
  type Sources,
  splitSourceId,
} from "../core/model/source.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { picks } from "../core/selection/rules.ts";
import { matchesQuery, type SourceQuery, sourceQueryOf } from "../core/selection/source-query.ts";
import { toSource } from "../core/stamp/source.ts";
import { type Coverage, renew } from "../reconcile/coverage.ts";
import { parallelGets, type Reader } from "../snapshot/reader.ts";
import { second } from "../util/duration.ts";
import { groupBy, lowest } from "../util/lists.ts";

/** A watch saw a write to this source, or its deletion. */
export interface Hint {
  kind: SourceKind;
  namespace: string;
  /** Absent for a pod's report of what it has mounted, whose metadata does not name the source. */
  name?: string;
  labels?: Strings;
}

/** A source as the last pass read it. */
interface Seen {
  labels?: Strings;
  gist: string;
}

interface Known {
  demand: SourceQuery;
  seen: Map<SourceId, Seen>;
}

/** A source that is written nonstop gets a few looks at once, and then one in each period. */
const looks = { atOnce: 4, period: second };

/** Tells the writes that call for a pass from those that do not. */
export class Hints {
  readonly #known = new Map<string, Known>();
  readonly #waiting = new Map<string, Hint>();
  /** When each source will have paid off the looks that it has had. */
  readonly #paidAt = new Map<string, number>();

  constructor(private readonly reader: Pick<Reader, "api" | "policy" | "stateNamespace">) {}

  /** It is not judged yet: a pass that is under way may be about to learn that something depends on it. */
  add(hint: Hint): void {
    this.#waiting.set(`${hint.namespace}/${hint.kind}/${hint.name ?? ""}`, hint);
  }

  learn(workloads: ManagedWorkload[], sources: Map<string, Sources>, only: Coverage): void {
    const byNamespace = [...groupBy(workloads, ({ namespace }) => namespace)];
    const fresh = byNamespace.map(([namespace, some]): [string, Known] => {
      const found = [...sources.get(namespace)!.found];
      const seen = new Map(found.map(([id, source]) => [id, { labels: source.labels, gist: gistOf(source) }]));
      return [namespace, { demand: sourceQueryOf(some, this.reader.policy.sourceKinds), seen }];
    });
    renew(this.#known, only, fresh);
  }

  /** When `sift` next has something to look at, on the monotonic clock. */
  dueAt(): number {
    const times = [...this.#waiting.keys()].map((key) => this.#nextLookAt(key));
    return lowest(times, Infinity);
  }

  /** The namespaces in which a source that something depends on is no longer what the last pass read. */
  async sift(now: number): Promise<string[]> {
    for (const [key, paidAt] of this.#paidAt) if (paidAt <= now) this.#paidAt.delete(key);
    const due: Hint[] = [];
    for (const [key, hint] of this.#waiting) {
      if (this.#nextLookAt(key) > now) continue;
      this.#waiting.delete(key);
      if (!this.#matters(hint)) continue;
      this.#paidAt.set(key, (this.#paidAt.get(key) ?? now) + looks.period);
      due.push(hint);
    }

    const ifChanged = async ([namespace, hints]: [string, Hint[]]): Promise<string[]> => {
      for (const hint of hints) if (await this.#differs(hint).catch(() => true)) return [namespace];
      return [];
    };
    return (
      await pMap(
        groupBy(due, ({ namespace }) => namespace),
        ifChanged,
        { concurrency: parallelGets },
      )
    ).flat();
  }

  #nextLookAt(key: string): number {
    return (this.#paidAt.get(key) ?? -Infinity) - (looks.atOnce - 1) * looks.period;
  }

  /** One that has just left a label rule is no longer demanded, and is known only for having been read. */
  #matters({ kind, namespace, name, labels }: Hint): boolean {
    const known = this.#known.get(namespace);
    if (!known) return false;
    if (name === undefined) return [...known.seen.keys()].some((id) => splitSourceId(id).kind === kind);
    return known.seen.has(sourceId(kind, name)) || matchesQuery(known.demand, { kind, name, labels });
  }

  /** Metadata does not show whether data changed, and one read is far cheaper than a pass. */
  async #differs({ kind, namespace, name }: Hint): Promise<boolean> {
    if (name === undefined) return true;
    const { api, policy, stateNamespace } = this.reader;
    const { demand, seen } = this.#known.get(namespace)!;
    const before = seen.get(sourceId(kind, name));
    const object = before && (await api.get<SourceObject>({ resource: sourceKinds[kind], namespace, name }));
    if (!before || !object) return true;

    const after = toSource(kind, object, [], { ...policy, stateNamespace });
    const earlier = { kind, name, labels: before.labels };
    const changedRules = [...demand.openEnded].some((rule) => picks(rule, after) !== picks(rule, earlier));
    return changedRules || gistOf(after) !== before.gist;
  }
}

/** All that a verdict takes from a source, its labels aside. */
function gistOf({ uid, whole, hidden, ignored, matched, urgent }: Source): string {
  return [uid, whole.fingerprint, hidden, ignored, matched, urgent].join();
}
