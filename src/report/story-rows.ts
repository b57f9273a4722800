// The workloads of a story, as a table.

import type { CauseLabel } from "../core/model/causes.ts";
import { pathOf, type WorkloadId } from "../core/model/workload.ts";
import type { Step } from "../pass/steps.ts";
import type { Member, Story } from "../pass/stories.ts";
import { formatDuration, second } from "../util/duration.ts";
import { compareText, groupBy, unique } from "../util/lists.ts";
import { type Colour, isWide, type Layout, paragraph } from "./layout.ts";
import { type Cell, formatTable } from "./table.ts";

/** Of the workloads that are in the same state for the same reason. */
const mostAlike = 3;
const mostRows = 12;

/** In the order of the rows. */
const states: Record<Step["state"], { word: string; colour: Colour; others: [one: string, many: string] }> = {
  failing: { word: "failing", colour: "red", others: ["is failing", "are failing"] },
  "rolling-back": { word: "rolling back", colour: "yellow", others: ["rolls back", "roll back"] },
  "rolled-back": { word: "rolled back", colour: "yellow", others: ["is rolled back", "are rolled back"] },
  stuck: { word: "stuck", colour: "yellow", others: ["is stuck", "are stuck"] },
  rolling: { word: "rolling out", colour: "cyan", others: ["rolls out", "roll out"] },
  soaking: { word: "soaking", colour: "cyan", others: ["soaks", "soak"] },
  waiting: { word: "waiting", colour: "yellow", others: ["waits", "wait"] },
  done: { word: "done", colour: "green", others: ["is done", "are done"] },
};

/** The rest of the story explains these, so a row does not say it again. */
const briefly: Partial<Record<CauseLabel, string>> = {
  halted: "waiting",
  stalled: "waiting",
  frozen: "waiting: frozen",
  hold: "waiting: on hold",
};

export function rowsText(story: Story, now: number, layout: Layout): string {
  if (story.members.length === 0) return "";
  const order = Object.keys(states);
  const rankOf = (member: Member): number => order.indexOf(member.state);
  const isShort = ({ outcome }: Member): number => Number(outcome.ready < outcome.wanted);
  const sorted = story.members.toSorted(
    (a, b) => rankOf(a) - rankOf(b) || isShort(b) - isShort(a) || compareText(pathOf(a.outcome), pathOf(b.outcome)),
  );
  const alike = groupBy(sorted, (each) => `${rankOf(each)} ${each.state === "waiting" && each.outcome.cause}`);
  // A line that counts one more workload would take the room of its row.
  const few = [...alike.values()].flatMap((some) => (some.length > mostAlike + 1 ? some.slice(0, mostAlike) : some));
  const shown = new Set(isWide(layout) ? sorted : few.slice(0, mostRows));

  const rows = [...shown].map((member): Cell[] => {
    const { outcome, state, runs } = member;
    return [
      nameIn(story, outcome),
      outcome.wanted > 0 ? `${outcome.ready}/${outcome.wanted}` : "-",
      runs,
      { text: stateText(member, story, now), colour: states[state].colour },
      ...(isWide(layout) ? [outcome.reason] : []),
    ];
  });
  const others = [
    ...groupBy(
      sorted.filter((each) => !shown.has(each)),
      ({ state }) => state,
    ),
  ].map(([state, { length }]) => `${length} more that ${states[state].others[length === 1 ? 0 : 1]}`);
  return (
    formatTable(["WORKLOAD", "READY", "RUNS", "STATE", ...(isWide(layout) ? ["REASON"] : [])], rows, layout) +
    (others.length > 0 ? paragraph(`and ${others.join(", ")}`, layout) : "")
  );
}

function stateText(member: Member, story: Story, now: number): string {
  return [plainState(member, story, now), ...(member.state === "done" ? [] : (member.outcome.notes ?? []))].join("; ");
}

function plainState(member: Member, { members }: Story, now: number): string {
  const { state, soakEndsAt = 0, outcome } = member;
  if (state === "soaking" && soakEndsAt > now)
    return `soaking, ${formatDuration(Math.ceil((soakEndsAt - now) / second) * second)} left`;
  if (state === "stuck" && outcome.why) return `stuck: ${outcome.why}`;
  if (state !== "waiting") return states[state].word;
  if (outcome.cause === "changed") return isTask(outcome) ? "runs a Job in the next pass" : "goes in the next pass";
  // Those that it waits for have rows of their own, unless they are out of this report's scope.
  if (outcome.cause === "canary" && members.some((other) => other.state !== "waiting" && other.state !== "done"))
    return "waiting";
  return briefly[outcome.cause] ?? outcome.why ?? states[state].word;
}

function isTask({ kind }: WorkloadId): boolean {
  return kind === "Job" || kind === "CronJob";
}

/** The namespace is named only where the story has several. */
export function nameIn({ namespaces }: Story, workload: WorkloadId | { namespace: string; workload?: string }): string {
  const ref = "kind" in workload ? `${workload.kind}/${workload.name}` : workload.workload;
  return namespaces.length === 1 && namespaces[0] === workload.namespace ? `${ref}` : `${workload.namespace}/${ref}`;
}

/** The keys at fault in a halt, and otherwise those that changed. None where they are not known. */
export function keysOf({ halts, members }: Story): string[] {
  const halted = halts.flatMap(({ keys }) => keys ?? []);
  const changed = members.flatMap(({ edit }) => edit?.keys?.map(({ name }) => name) ?? []);
  return unique(halted.length > 0 ? halted : changed).sort(compareText);
}
