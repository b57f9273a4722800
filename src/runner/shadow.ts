import { type HistoryEntry, restartEntry } from "../core/history/entries.ts";
import { idOf, pathOf, type PodFacts, refOf, type Template, type Workload } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { notRerunAdvice, whyNotRerun } from "../core/selection/settings.ts";
import { deferredRestartOf } from "../core/stamp/state.ts";
import { type Decision, restartOf } from "../core/verdict/decision.ts";
import { nextStamp } from "../core/verdict/next-stamp.ts";
import type { ClusterView } from "../observe/view.ts";
import type { Context } from "../pass/context.ts";
import type { Effects, Result } from "../pass/effects.ts";
import { shadowStrategy } from "../strategies/patch.ts";
import { highest, lowest } from "../util/lists.ts";

/**
 * `run --shadow`: the same passes, with the stamps in memory and no restart. What it would have restarted goes into
 * the history, beside the restarts that it sees Reloader make. Returns what turns a pass's context into a shadow's.
 */
export function shadowing(base: Context, recordHistory: Effects["recordHistory"]): (context: Context) => Context {
  const shadow = new Shadow(base, recordHistory);
  return (context) => ({
    ...context,
    policy: { ...context.policy, delegate: shadowStrategy },
    openView: async (reader, namespaces) => shadow.through(await context.openView(reader, namespaces), !namespaces),
    effects: { ...context.effects, writeStamps: (decisions) => shadow.write(decisions) },
  });
}

interface Remembered {
  stampText?: string;
  /** The template without Reloader's marks, when the stamp was last brought up to date. */
  deployed?: string;
  /** Reloader's marks then, and when the workload was last seen. */
  markAtStamp?: string;
  mark?: string;
  template: Template;
}

class Shadow {
  readonly #workloads = new Map<string, Remembered>();

  constructor(
    private readonly context: Context,
    private readonly recordHistory: Effects["recordHistory"],
  ) {}

  async write(decisions: Decision[]): Promise<Result[]> {
    const results = decisions.map((decision): Result => {
      const { text, stamp } = nextStamp(decision)!;
      const remembered = this.#workloads.get(decision.workload.uid)!;
      remembered.stampText = text;
      if (!deferredRestartOf(stamp)) {
        remembered.deployed = deployedOf(remembered.template);
        remembered.markAtStamp = remembered.mark;
      }
      return { type: "written", decision, stamp };
    });
    await this.recordHistory(results.flatMap(shadowEntry));
    return results;
  }

  /** The cluster as it would look if these were the only stamps, and Reloader were not running. */
  through(view: ClusterView, isWhole: boolean): ClusterView {
    return {
      ...view,
      workloads: async () => {
        const found = await view.workloads();
        if (isWhole && found.errors.length === 0) this.#forgetAllBut(found.workloads);
        await this.recordHistory(found.workloads.flatMap((workload) => this.#observe(workload)));
        return { ...found, workloads: found.workloads.map((workload) => this.#withOwnStamp(workload)) };
      },
      gather: async (needs) =>
        new Map([...(await view.gather(needs))].map(([uid, facts]) => [uid, this.#withoutReloader(uid, facts)])),
    };
  }

  #observe(workload: ManagedWorkload): HistoryEntry[] {
    const { uid, namespace, template, templateWrites } = workload;
    const earlier = this.#workloads.get(uid);
    if (!earlier && whyNotRerun(workload, this.context.policy) === "not-asked") {
      this.context.warnOnce(`${pathOf(idOf(workload))}: ${notRerunAdvice}`);
    }
    const mark = template.reloader?.mark;
    this.#workloads.set(uid, { ...earlier, mark, template });
    if (!earlier || mark === undefined || mark === earlier.mark) return [];
    const at = highest(
      templateWrites.map((write) => write.at),
      this.context.api.now(),
    );
    return [{ type: "reloader", at, namespace, workload: refOf(workload) }];
  }

  #withOwnStamp(workload: ManagedWorkload): ManagedWorkload {
    return { ...workload, stampText: this.#workloads.get(workload.uid)?.stampText, stampWoundBack: false };
  }

  /** Pods that only Reloader has replaced would still be the old ones, so they are no reason to spare a restart. */
  #withoutReloader(uid: string, facts: PodFacts): PodFacts {
    const { mark, markAtStamp, deployed, template } = this.#workloads.get(uid)!;
    const isOnlyReloader = mark !== markAtStamp && deployed === deployedOf(template);
    const revisions = facts.revisions?.map((revision) => ({ ...revision, stampText: undefined }));
    return isOnlyReloader
      ? { ...facts, pods: undefined, revisions: undefined, lastRunAt: undefined }
      : { ...facts, revisions };
  }

  #forgetAllBut(workloads: Workload[]): void {
    const present = new Set(workloads.map(({ uid }) => uid));
    for (const uid of this.#workloads.keys()) if (!present.has(uid)) this.#workloads.delete(uid);
  }
}

function deployedOf({ reloader, fingerprint }: Template): string {
  return reloader?.fingerprint ?? fingerprint;
}

function shadowEntry(result: Result): HistoryEntry[] {
  const { workload, verdict } = result.decision;
  const last = result.type === "written" && restartOf(result.decision) && result.stamp?.last;
  if (!last) return [];
  const writes = (verdict.changes ?? []).flatMap(({ writtenAt, source }) => (writtenAt ?? source?.touched)?.at ?? []);
  const changedAt = writes.length > 0 ? lowest(writes, 0) : undefined;
  // A kind with a strategy of its own is one that Reloader restarts without a mark on the template.
  return [{ ...restartEntry(workload, last), type: "shadow", via: workload.ownStrategy, ended: undefined, changedAt }];
}
