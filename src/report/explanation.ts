import type { Outcome } from "../core/model/outcome.ts";
import { pathOf } from "../core/model/workload.ts";
import type { Explanation } from "../reconcile/explanation.ts";
import { abridged, isoTime, printable } from "../util/text.ts";
import { publicFields } from "./outcomes.ts";
import { formatTable } from "./table.ts";

const mostKeysShown = 8;

export function explanationJson(outcome: Outcome, { sources, passedOver, matchNothing }: Explanation): string {
  const listed = sources.map(({ written, ...source }) => ({
    ...source,
    written: written ? isoTime(written.at) : null,
  }));
  return `${JSON.stringify({ ...publicFields(outcome), sources: listed, passedOver, matchNothing })}\n`;
}

export function explanationText(outcome: Outcome, explanation: Explanation, coloured: boolean): string {
  const table = (heading: string[], rows: string[][]): string[] =>
    rows.length > 0 ? [formatTable(heading, rows, coloured)] : [];
  const sources = explanation.sources.map(({ id, selectedBy, keys, allKeys, written }) => [
    id,
    allKeys ? `all (${abridged(keys, mostKeysShown) || "it is empty"})` : abridged(keys, mostKeysShown),
    written ? isoTime(written.at) : "unknown",
    selectedBy.join("; "),
  ]);
  return [
    `${pathOf(outcome)}\n`,
    ...table(["SOURCE", "KEYS IN USE", "LAST WRITE", "SELECTED BY"], sources),
    ...table(
      ["PASSED OVER", "WHY"],
      explanation.passedOver.map(({ id, why }) => [id, why]),
    ),
    ...table(
      ["MATCHES NOTHING"],
      explanation.matchNothing.map((text) => [text]),
    ),
    `Next pass: ${outcome.outcome} (${printable(outcome.reason)})\n`,
  ].join("\n");
}
