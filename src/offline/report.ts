import { unchanged } from "../core/model/outcome.ts";
import { exitCodeOf, exitCodes } from "../report/exit-code.ts";
import { markdownDetails, markdownTable, markdownText } from "../report/markdown.ts";
import { inOrder, outcomeColours, outcomeJson, publicFields, summaryLine } from "../report/outcomes.ts";
import { type Cell, formatTable } from "../report/table.ts";
import { counted } from "../util/text.ts";
import { type Findings, type ManifestOutcome, type NotAnalysed, nothingAnalysed } from "./findings.ts";

export type Format = "table" | "json" | "markdown";

interface Section {
  title?: string;
  heading: string[];
  rows: Cell[][];
  /** Markdown shows the section collapsed. */
  folded?: boolean;
}

export function formatFindings(findings: Findings, format: Format, coloured: boolean, closing?: string): string {
  if (format === "json") {
    const fields = (outcome: object): object => {
      const { path, keys, leftToCluster } = outcome as ManifestOutcome;
      return { ...publicFields(outcome as ManifestOutcome), path, keys, leftToCluster };
    };
    return outcomeJson(findings.workloads, { notAnalysed: findings.notAnalysed }, fields);
  }
  const sections = sectionsOf(findings).filter(({ rows }) => rows.length > 0);
  const ending = closing === undefined ? [] : [`${closing}\n`];
  if (format === "table") {
    const tables = sections.map(({ title, heading, rows }) => {
      const table = formatTable(
        heading.map((word) => word.toUpperCase()),
        rows,
        coloured,
      );
      return title ? `${title}:\n${table}` : table;
    });
    return [...tables, [`${summaryOf(findings)}\n`, ...ending].join("")].join("\n");
  }
  const tables = sections.map(({ title, heading, rows, folded }) => {
    const table = markdownTable(heading, rows);
    return folded ? markdownDetails(`${title} (${rows.length})`, table) : title ? `**${title}**\n\n${table}` : table;
  });
  return [`### Restamp\n\n${markdownText(summaryOf(findings))}\n`, ...tables, ...ending].join("\n");
}

export function summaryOf(findings: Findings): string {
  const { workloads, notAnalysed } = findings;
  const probable = notAnalysed.filter(({ changed }) => changed).length;
  const analysed = nothingAnalysed(findings) ? "No opted-in workload could be analysed" : summaryLine(workloads);
  if (notAnalysed.length === 0) return analysed;
  const guess = probable > 0 ? `, of which ${probable} will probably restart` : "";
  return `${analysed}; ${counted(notAnalysed.length, "item")} not analysed${guess}`;
}

function sectionsOf({ workloads, notAnalysed }: Findings): Section[] {
  const sorted = inOrder(workloads);
  const named = ({ namespace, kind, name }: ManifestOutcome): Cell[] => [namespace, `${kind}/${name}`];
  const others = (title: string, entries: NotAnalysed[], folded = false): Section => ({
    title,
    folded,
    heading: ["Path", "Object", "Reason"],
    rows: entries.map(({ path, kind, name, reason }) => [path, kind ? `${kind}/${name}` : "-", reason]),
  });
  return [
    {
      heading: ["Namespace", "Workload", "Path", "Outcome", "Reason"],
      rows: sorted
        .filter(({ cause }) => cause !== unchanged)
        .map((each) => [
          ...named(each),
          each.path,
          { text: each.outcome, colour: outcomeColours[each.outcome] },
          each.reason,
        ]),
    },
    {
      title: "Left to the cluster pass",
      folded: true,
      heading: ["Namespace", "Workload", "Sources"],
      rows: sorted.flatMap((each) => (each.leftToCluster ? [[...named(each), each.leftToCluster.join(", ")]] : [])),
    },
    others(
      "Not analysed",
      notAnalysed.filter(({ changed, error }) => !changed && !error),
      true,
    ),
    others(
      "Not analysed, for an error",
      notAnalysed.filter(({ error }) => error),
    ),
    others(
      "Not analysed, but affected",
      notAnalysed.filter(({ changed }) => changed),
    ),
  ];
}

export function exitCodeFor(findings: Findings, options: { check: boolean; strict: boolean }): number {
  const { workloads, notAnalysed } = findings;
  if (notAnalysed.some(({ error }) => error === "broken")) return exitCodes.badUsage;
  const errors = notAnalysed.filter(({ error }) => error).map(({ reason }) => reason);
  // A new workload needs no restart, so it does not fail `--check`.
  const code = exitCodeOf({ outcomes: workloads.filter(({ outcome }) => outcome !== "adopted"), errors }, options);
  const needsLook =
    nothingAnalysed(findings) ||
    notAnalysed.some(({ changed }) => changed) ||
    workloads.some(({ cause }) => cause === "missing-source");
  return code === exitCodes.done && options.check && needsLook ? exitCodes.workToDo : code;
}
