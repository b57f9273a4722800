import { unchanged } from "../core/model/outcome.ts";
import type { Status } from "../operator/status.ts";
import { formatDuration } from "../util/duration.ts";
import { isoTime } from "../util/text.ts";
import type { Layout } from "./layout.ts";
import { failingCell, inOrder, outcomeColours, publicFields, summaryLine } from "./outcomes.ts";
import { formatTable } from "./table.ts";

export function statusFields(status: Status): object {
  const { staleness = null, since, next } = status;
  return { ...publicFields(status), staleness, since: staleness && since !== undefined ? isoTime(since) : null, next };
}

export function statusText(statuses: Status[], now: number, layout: Layout): string {
  if (statuses.length === 0) return `${summaryLine([])}. To judge every workload, add --auto-reload-all\n`;
  const rows = inOrder(statuses.filter(({ cause }) => cause !== unchanged)).map(
    ({ namespace, kind, name, outcome, staleness, since, reason, failing }) => [
      namespace,
      `${kind}/${name}`,
      failing
        ? failingCell(outcome)
        : { text: staleness ? `${outcome} (${staleness})` : outcome, colour: outcomeColours[outcome] },
      staleness && since !== undefined ? `${formatDuration(Math.max(0, now - since))} ago` : "-",
      reason.replace(/^suspected: /, ""),
    ],
  );
  const table = formatTable(["NAMESPACE", "WORKLOAD", "STATUS", "SINCE", "WHY"], rows, layout);
  const doubtful = statuses.filter(({ staleness }) => staleness === "suspected").length;
  const note = doubtful > 0 ? `. ${doubtful} only suspected: a write to a label or annotation looks the same` : "";
  return `${rows.length > 0 ? `${table}\n` : ""}${summaryLine(statuses)}${note}\n`;
}
