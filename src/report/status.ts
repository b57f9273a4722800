import { unchanged } from "../core/model/outcome.ts";
import { pathOf } from "../core/model/workload.ts";
import type { Freeze } from "../core/pacing/freeze.ts";
import type { Status } from "../operator/status.ts";
import type { Story } from "../pass/stories.ts";
import { isoTime } from "../util/text.ts";
import { freezesText } from "./freezes.ts";
import { type Layout, paragraph } from "./layout.ts";
import { inOrder, outcomeCell, outcomeWord, publicFields, summaryLine } from "./outcomes.ts";
import { ago, type Moment, storiesText } from "./story.ts";
import { formatTable } from "./table.ts";

export interface StatusReport {
  statuses: Status[];
  stories: Story[];
  freezes: Freeze[];
}

export function statusFields(status: Status): object {
  const { staleness = null, since, next } = status;
  return { ...publicFields(status), staleness, since: staleness && since !== undefined ? isoTime(since) : null, next };
}

/** The freezes, the story of each change, the workloads that have trouble of their own, and a count of all. */
export function statusText({ statuses, stories, freezes }: StatusReport, moment: Moment, layout: Layout): string {
  const told = toldIn(stories);
  const rows = inOrder(statuses.filter((each) => each.cause !== unchanged && !told.has(pathOf(each)))).map((status) => {
    const { namespace, kind, name, staleness, since, reason } = status;
    return [
      namespace,
      `${kind}/${name}`,
      outcomeCell(status, statusWord),
      staleness && since !== undefined ? ago(since, moment.now) : "-",
      reason.replace(/^suspected: /, ""),
    ];
  });
  const frozen = freezesText("Frozen", freezes).split("\n").filter(Boolean);
  return [
    frozen.length > 0 ? `${frozen.map((line) => paragraph(line, layout)).join("")}\n` : "",
    storiesText(stories, moment, layout),
    rows.length > 0 ? `${formatTable(["NAMESPACE", "WORKLOAD", "STATE", "SINCE", "WHY"], rows, layout)}\n` : "",
    paragraph(statusSummary(statuses), layout),
  ].join("");
}

export function statusSummary(statuses: Status[]): string {
  if (statuses.length === 0) return `${summaryLine([])}. To judge every workload, add --auto-reload-all`;
  const isInDoubt = statuses.some((each) => statusWord(each) === maybeStale);
  const note = '. "Maybe" rests on the time of a write, which may have been to a label or annotation';
  return summaryLine(statuses, statusWord) + (isInDoubt ? note : "");
}

/** The paths of the workloads that these stories show. */
export function toldIn(stories: Story[]): Set<string> {
  const shown = stories.flatMap(({ members }) => members.filter(({ state }) => state !== "done"));
  return new Set(shown.map(({ outcome }) => pathOf(outcome)));
}

const maybeStale = "maybe stale";

function statusWord(status: Status): string {
  return status.outcome === "stale" && status.staleness === "suspected" ? maybeStale : outcomeWord(status);
}
