import { pathOf } from "../core/model/workload.ts";
import { groupBy, unique } from "../util/lists.ts";
import { abridged, counted, oneLine } from "../util/text.ts";
import type { Notice } from "./notices.ts";

/** With lines of 600 characters at most, this fits every sink. */
const mostLines = 12;

/** The lines of one alert, however many notices there are: one for each thing that happened, warnings first. */
export function digestOf(notices: Notice[], additionalInfo?: string): string[] {
  const groups = [...groupBy(notices, ({ title, outcome }) => `${title} ${outcome.reason}`).values()];
  const isWarning = ([notice]: Notice[]): number => Number(notice!.type === "Warning");
  groups.sort((a, b) => isWarning(b) - isWarning(a) || b.length - a.length);

  const totals = [...groupBy(groups.flat(), ({ title }) => title)].map(([title, some]) => `${some.length} ${title}`);
  const left = groups.slice(mostLines).flat().length;
  return [
    `${additionalInfo ? `${additionalInfo} : ` : ""}Restamp: ${totals.join(", ")}`,
    ...groups.slice(0, mostLines).map(describe),
    ...(left > 0 ? [`and ${counted(left, "more workload")}`] : []),
  ].map(oneLine);
}

function describe(group: Notice[]): string {
  const { title, outcome } = group[0]!;
  return `${title} ${abridged(unique(group.map((notice) => pathOf(notice.outcome))))}: ${outcome.reason}`;
}
