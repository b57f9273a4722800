import type { Outcome } from "../core/model/outcome.ts";
import type { Source } from "../core/model/source.ts";
import { pathOf } from "../core/model/workload.ts";
import type { LastRestart } from "../core/stamp/schema.ts";
import type { Consumer } from "../operator/consumers.ts";
import { centralOf, type Explanation } from "../operator/explanation.ts";
import { abridged, isoTime, printable } from "../util/text.ts";
import { changeFields, describeEnd, describeRecords, endOf, verbFor } from "./history.ts";
import { type Layout, paragraph } from "./layout.ts";
import { outcomeWord, publicFields } from "./outcomes.ts";
import { formatTable } from "./table.ts";

const mostKeysShown = 8;

export function explanationJson(outcome: Outcome, explanation: Explanation): string {
  const { sources, passedOver, matchNothing, rules, lastRestart: last } = explanation;
  const lastRestart = last && {
    at: isoTime(last.at),
    strategy: last.via,
    changes: last.changes.map(changeFields),
    ended: endOf(last) ?? null,
  };
  const listed = sources.map(({ written, ...source }) => ({
    ...source,
    written: written ? isoTime(written.at) : null,
  }));
  return `${JSON.stringify({ ...publicFields(outcome), sources: listed, passedOver, matchNothing, rules: rules.length > 0 ? rules : undefined, checks: explanation.checks?.length ? explanation.checks : undefined, lastRestart })}\n`;
}

export function explanationText(outcome: Outcome, explanation: Explanation, layout: Layout): string {
  const table = (heading: string[], rows: string[][]): string[] =>
    rows.length > 0 ? [formatTable(heading, rows, layout)] : [];
  const sources = explanation.sources.map(({ id, selectedBy, keys, allKeys, written }) => [
    id,
    allKeys ? `all (${abridged(keys, mostKeysShown) || "it is empty"})` : abridged(keys, mostKeysShown),
    written ? isoTime(written.at) : "unknown",
    selectedBy.join("; "),
  ]);
  return [
    `${pathOf(outcome)}\n${paragraph(describeLast(explanation.lastRestart), layout)}`,
    ...table(["SOURCE", "KEYS IN USE", "LAST WRITE", "SELECTED BY"], sources),
    ...table(
      ["PASSED OVER", "WHY"],
      explanation.passedOver.map(({ id, why }) => [id, why]),
    ),
    ...table(
      ["MATCHES NOTHING"],
      explanation.matchNothing.map((text) => [text]),
    ),
    ...table(
      ["SOURCE", "A CHANGE"],
      explanation.sources.flatMap(({ id, onChange }) => (onChange ? [[id, onChange]] : [])),
    ),
    ...table(
      ["SOURCE", "PINNED"],
      explanation.sources.flatMap(({ id, pinned }) => (pinned ? [[id, pinned]] : [])),
    ),
    ...rulesTable(explanation.rules, layout),
    ...(explanation.checks ?? []).map(
      ({ name, result, text, query }) =>
        `Check ${name}: ${result} (${printable(text)})\n${query ? `  ${printable(query)}\n` : ""}`,
    ),
    paragraph(`Next pass: ${outcomeWord(outcome)} (${outcome.reason})`, layout),
  ].join("\n");
}

function describeLast(last: LastRestart | undefined): string {
  if (!last) return "Restamp has not restarted it";
  return printable(
    `Last ${verbFor(last.via)} at ${isoTime(last.at)}: ${describeRecords(last.changes)}; ${describeEnd(last)}`,
  );
}

function rulesTable(rules: Explanation["rules"], layout: Layout): string[] {
  const rows = rules.map(({ annotation, value, rule }) => [annotation, value, rule]);
  return rows.length > 0 ? [formatTable(["FROM A CENTRAL RULE", "VALUE", "RULE"], rows, layout)] : [];
}

export function consumersJson(source: Source, consumers: Consumer[]): string {
  const { kind, namespace, name, keys } = source;
  const listed = consumers.map((each) => ({ ...each, keys: each.keys ?? keys, allKeys: !each.keys }));
  return `${JSON.stringify({ kind, namespace, name, keys, consumers: listed, rules: centralOf(source) })}\n`;
}

export function consumersText(source: Source, consumers: Consumer[], layout: Layout): string {
  const rows = consumers.map(({ namespace, kind, name, keys, effect, why }) => [
    namespace,
    `${kind}/${name}`,
    keys ? abridged(keys, mostKeysShown) : "all",
    effect,
    why,
  ]);
  return [
    `${pathOf(source)} has ${source.keys.length > 0 ? `the keys ${abridged(source.keys, mostKeysShown)}` : "no keys"}\n`,
    rows.length > 0
      ? formatTable(["NAMESPACE", "WORKLOAD", "KEYS IN USE", "AN EDIT", "WHY"], rows, layout)
      : "No workload uses it\n",
    ...rulesTable(centralOf(source), layout),
  ].join("\n");
}
