import { formatToken } from "../kinds/template.ts";
import { tokenKey } from "../model/names.ts";
import { nested, own } from "../model/objects.ts";
import type { Policy } from "../model/policy.ts";
import type { Token, Workload } from "../model/workload.ts";
import type { Subject } from "../rules/subject.ts";

/** A way to restart a workload. Its name is stored in stamps. What takes more than a patch is in `apply/follow-ups`. */
export interface Way {
  /** Who replaces the pods once the patch is in. With `nobody` there is no rollout to count or wait for. */
  replacedBy: "controller" | "restamp" | "nobody";
  /** What goes into the merge patch beside the stamp. */
  patch(workload: Workload, token: Token, now: number): object;
}

const ways = {
  annotations: {
    replacedBy: "controller",
    patch: ({ kind }, token) =>
      nested(kind.templatePath, { metadata: { annotations: { [tokenKey]: formatToken(token) } } }),
  },
  webhook: { replacedBy: "nobody", patch: () => ({}) },
  git: { replacedBy: "controller", patch: () => ({}) },
  evict: { replacedBy: "restamp", patch: () => ({}) },
} satisfies Record<string, Way>;

export type WayName = keyof typeof ways;

export function wayFor({ settings }: Subject, policy: Policy): WayName {
  return settings.strategy ?? policy.strategy;
}

/** A name from a stamp may be anything. */
export function wayCalled(name: string): Way {
  return own<Way>(ways, name) ?? ways.annotations;
}

/** Whether a restart this way sets pods rolling with no help from a person. */
export function rollsByItself(via: string, { progress }: Workload): boolean {
  const { replacedBy } = wayCalled(via);
  return replacedBy === "restamp" || (replacedBy === "controller" && !progress.held);
}
