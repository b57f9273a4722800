import { type HistoryEntry, restartEntry } from "../core/history/entries.ts";
import { type History, refOf, type Template, type Workload } from "../core/model/workload.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { decodeStamp, stampIn } from "../core/stamp/codec.ts";
import { deferredRestartOf } from "../core/stamp/state.ts";
import type { Decision } from "../core/verdict/decision.ts";
import type { ClusterView } from "../observe/view.ts";
import type { StampStore, StampTarget, StampWrite, StampWriteResult } from "../state/stamp-store.ts";
import { shadowStrategy } from "../strategies/patch.ts";
import { highest, lowest } from "../util/lists.ts";
import type { Context } from "../pass/context.ts";

/**
 * `run --shadow`: the same passes, with the stamps in memory and no restart. What it would have restarted goes into
 * the history, beside the restarts that it sees Reloader make.
 */
export function shadowing(base: Context): (context: Context) => Context {
  const shadow = new Shadow(base);
  return (context) => ({
    ...context,
    shadow: true,
    policy: { ...context.policy, delegate: shadowStrategy },
    stamps: shadow,
    openView: async (reader, namespaces) => shadow.through(await context.openView(reader, namespaces), !namespaces),
    recordHistory: () => Promise.resolve(),
    onDecisions: (decisions) => context.recordHistory(decisions.flatMap(shadowEntry)),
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

class Shadow implements StampStore {
  readonly #workloads = new Map<string, Remembered>();

  constructor(private readonly context: Context) {}

  read({ uid }: Pick<Workload, "uid">): string | undefined {
    return this.#workloads.get(uid)?.stampText;
  }

  write({ uid }: StampTarget, { text }: StampWrite): Promise<StampWriteResult> {
    const remembered = this.#workloads.get(uid!)!;
    remembered.stampText = text;
    if (!deferredRestartOf(stampIn(decodeStamp(text, { ...this.context, now: this.context.api.now() })))) {
      remembered.deployed = deployedOf(remembered.template);
      remembered.markAtStamp = remembered.mark;
    }
    return Promise.resolve({ type: "written" });
  }

  wouldRoll(): Promise<boolean> {
    return Promise.resolve(false);
  }

  /** The cluster as it would look if these were the only stamps, and Reloader were not running. */
  through(view: ClusterView, isWhole: boolean): ClusterView {
    return {
      ...view,
      workloads: async () => {
        const found = await view.workloads();
        if (isWhole && found.errors.length === 0) this.#forgetAllBut(found.workloads);
        await this.context.recordHistory(found.workloads.flatMap((workload) => this.#observe(workload)));
        return { ...found, workloads: found.workloads.map((workload) => this.#withOwnStamp(workload)) };
      },
      histories: async (drifted) => {
        const histories = await view.histories(drifted);
        return new Map([...histories].map(([uid, history]) => [uid, this.#withoutReloader(uid, history)]));
      },
    };
  }

  #observe(workload: Workload): HistoryEntry[] {
    const { uid, namespace, template, templateWrites } = workload;
    const earlier = this.#workloads.get(uid);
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
    return { ...workload, stampText: this.read(workload), stampWoundBack: false };
  }

  /** Pods that only Reloader has replaced would still be the old ones, so they are no reason to spare a restart. */
  #withoutReloader(uid: string, history: History): History {
    const { mark, markAtStamp, deployed, template } = this.#workloads.get(uid)!;
    const isOnlyReloader = mark !== markAtStamp && deployed === deployedOf(template);
    const revisions = history.revisions?.map((revision) => ({ ...revision, stampText: undefined }));
    return isOnlyReloader
      ? { ...history, pods: undefined, revisions: undefined, lastRunAt: undefined }
      : { ...history, revisions };
  }

  #forgetAllBut(workloads: Workload[]): void {
    const present = new Set(workloads.map(({ uid }) => uid));
    for (const uid of this.#workloads.keys()) if (!present.has(uid)) this.#workloads.delete(uid);
  }
}

function deployedOf({ reloader, fingerprint }: Template): string {
  return reloader?.fingerprint ?? fingerprint;
}

function shadowEntry({ workload, written, last, stamp, verdict }: Decision): HistoryEntry[] {
  if (!written || !last || last.at === stamp?.last?.at) return [];
  const writes = (verdict.changes ?? []).flatMap(({ writtenAt, source }) => (writtenAt ?? source?.touched)?.at ?? []);
  const changedAt = writes.length > 0 ? lowest(writes, 0) : undefined;
  // A kind with a strategy of its own is one that Reloader restarts without a mark on the template.
  return [{ ...restartEntry(workload, last), type: "shadow", via: workload.ownStrategy, ended: undefined, changedAt }];
}
