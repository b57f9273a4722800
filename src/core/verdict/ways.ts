import { second } from "../../util/duration.ts";
import { isoTime } from "../../util/text.ts";
import { formatToken } from "../kinds/template.ts";
import { tokenKey } from "../model/names.ts";
import { nested, own } from "../model/objects.ts";
import type { Policy } from "../model/policy.ts";
import type { Token, Workload } from "../model/workload.ts";
import type { ManagedWorkload } from "../selection/managed-workload.ts";
import { type Operation, settingVariable } from "./variable.ts";

/** A way to restart a workload. Its name is stored in stamps. What takes more than a patch is in `apply/follow-ups`. */
export interface Way {
  /** Who replaces the pods once the patch is in. With `nobody` there is no rollout to count or wait for. */
  replacedBy: "controller" | "restamp" | "nobody";
  /** The patch only records the intent. The restart is pending until a follow-up marks it as `begun`. */
  twoStep?: boolean;
  /** The patch puts the token on the pod template, and that is all it takes. */
  writesToken?: boolean;
  /** The new pods are of the same revision as the old ones. */
  keepsTemplate?: boolean;
  /** What goes into the patch beside the stamp: part of a merge patch, or the operations of a JSON patch. */
  patch(workload: Workload, token: Token, now: number): object | Operation[];
}

export function annotating(templatePath: readonly string[], token: Token): object {
  return nested(templatePath, { metadata: { annotations: { [tokenKey]: formatToken(token) } } });
}

const annotate: Way["patch"] = ({ kind }, token) => annotating(kind.templatePath, token);

const ways = {
  annotations: { replacedBy: "controller", writesToken: true, patch: annotate },
  "env-vars": { replacedBy: "controller", writesToken: true, patch: settingVariable },
  "restart-at": {
    replacedBy: "controller",
    keepsTemplate: true,
    // Argo replaces the pods from earlier seconds, and `now` may be a second behind the server.
    patch: (_workload, _token, now) => ({ spec: { restartAt: isoTime(now + 2 * second) } }),
  },
  instantiate: { replacedBy: "controller", twoStep: true, patch: annotate },
  lender: { replacedBy: "controller", twoStep: true, patch: () => ({}) },
  "start-job": { replacedBy: "nobody", twoStep: true, patch: () => ({}) },
  recreate: { replacedBy: "nobody", twoStep: true, patch: () => ({}) },
  webhook: { replacedBy: "nobody", patch: () => ({}) },
  git: { replacedBy: "controller", patch: () => ({}) },
  evict: { replacedBy: "restamp", patch: () => ({}) },
} satisfies Record<string, Way>;

export type WayName = keyof typeof ways;

/** A workload's own way stands in for writing the token. Eviction writes none, and suits whatever keeps pods running. */
export function wayFor({ settings, workload }: ManagedWorkload, policy: Policy): WayName {
  const strategy = settings.strategy ?? policy.strategy;
  if (strategy === "evict" && !workload.kind.runsToCompletion) return strategy;
  return (workload.way as WayName | undefined) ?? strategy;
}

/** The intent is in the stamp, and the step that sets the restart going is still to be made. */
export function isPending({ via, begun }: { via: string; begun?: boolean }): boolean {
  return wayCalled(via).twoStep === true && !begun;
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
