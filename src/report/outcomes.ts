import { type Outcome, type OutcomeName, outcomeNames, unchanged } from "../core/model/outcome.ts";
import { pathOf } from "../core/model/workload.ts";
import { compareText, groupBy } from "../util/lists.ts";
import { counted } from "../util/text.ts";
import type { Colour, Layout } from "./layout.ts";
import { formatTable } from "./table.ts";

export const outcomeColours: Record<OutcomeName, Colour> = {
  restarted: "green",
  reloaded: "green",
  committed: "green",
  notified: "green",
  restamped: "cyan",
  adopted: "cyan",
  deferred: "yellow",
  blocked: "red",
  stale: "yellow",
  invalid: "red",
  failed: "red",
  current: "dim",
};

export function inOrder<T extends Outcome>(outcomes: T[]): T[] {
  return outcomes.toSorted(
    (a, b) => compareText(a.namespace, b.namespace) || compareText(a.kind, b.kind) || compareText(a.name, b.name),
  );
}

/** Counts by outcome, leaving out those that did not occur. */
export function summaryOf(outcomes: Outcome[]): Partial<Record<OutcomeName, number>> {
  const groups = groupBy(outcomes, ({ outcome }) => outcome);
  return Object.fromEntries(
    outcomeNames.flatMap((name) => (groups.has(name) ? [[name, groups.get(name)!.length]] : [])),
  );
}

export function summaryLine<T extends Outcome>(outcomes: T[], wordFor: (outcome: T) => string = outcomeWord): string {
  if (outcomes.length === 0) return "No workload in scope has opted in";
  const rankOf = ({ outcome, failing }: T): number => (failing ? -1 : outcomeNames.indexOf(outcome));
  const byWord = groupBy(
    outcomes.toSorted((a, b) => rankOf(a) - rankOf(b)),
    (each) => outcomeCell(each, wordFor).text,
  );
  const counts = [...byWord].map(
    ([word, some]) => `${some.length} ${some.length > 1 ? word.replace("runs", "run") : word}`,
  );
  return `${counted(outcomes.length, "workload")}: ${counts.join(", ")}`;
}

/** What changed and why. Workloads about which there is nothing to say are only counted. */
export function outcomeTable(outcomes: Outcome[], layout: Layout): string {
  const rows = inOrder(outcomes.filter(({ cause }) => cause !== unchanged)).map((each) => [
    each.namespace,
    `${each.kind}/${each.name}`,
    outcomeCell(each),
    each.reason,
  ]);
  return rows.length === 0 ? "" : `${formatTable(["NAMESPACE", "WORKLOAD", "OUTCOME", "REASON"], rows, layout)}\n`;
}

/** For people. JSON and metrics keep `restarted` for a Job too, since programs rely on it. */
export function outcomeWord({ kind, outcome }: Pick<Outcome, "kind" | "outcome">): string {
  return outcome === "restarted" && (kind === "Job" || kind === "CronJob") ? "runs a Job" : outcome;
}

/** That a workload is failing matters more than what the pass did to it. */
export function outcomeCell<T extends Outcome>(
  outcome: T,
  wordFor: (outcome: T) => string = outcomeWord,
): { text: string; colour: Colour } {
  return outcome.failing
    ? { text: "failing", colour: "red" }
    : { text: wordFor(outcome), colour: outcomeColours[outcome.outcome] };
}

/** The fields of `--output json`. Programs rely on them, so none may be renamed or removed. */
export function publicFields({ kind, namespace, name, outcome, reason, changed, failing }: Outcome): object {
  const sources = failing?.sources.map(({ id, keys = null }) => ({ source: id, keys }));
  return { kind, namespace, name, outcome, reason, changed, failing: failing && { sources, how: failing.how } };
}

export function outcomeJson<T extends Outcome>(
  outcomes: T[],
  extra: object = {},
  fields: (outcome: T) => object = publicFields,
): string {
  return `${JSON.stringify({ workloads: inOrder(outcomes).map(fields), summary: summaryOf(outcomes), ...extra })}\n`;
}

export function describeOutcome(outcome: Outcome, word = outcomeWord(outcome)): string {
  return `${pathOf(outcome)} ${word}: ${outcome.reason}`;
}
