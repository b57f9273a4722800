import { type OutcomeName, unchanged } from "../core/model/outcome.ts";
import { exitCodeOf, exitCodes } from "../report/exit-code.ts";
import { type Layout, paragraph } from "../report/layout.ts";
import { codeSpan, markdownDetails, markdownTable, markdownText } from "../report/markdown.ts";
import { inOrder, outcomeColours, outcomeJson, publicFields, summaryLine } from "../report/outcomes.ts";
import { type Cell, formatTable } from "../report/table.ts";
import { compareText, groupBy } from "../util/lists.ts";
import { counted, printable } from "../util/text.ts";
import { danglingAfter, type Findings, type ManifestOutcome, type NotAnalysed, nothingAnalysed } from "./findings.ts";

export type Format = "table" | "wide" | "json" | "markdown";

interface Section {
  title?: string;
  /** Follows the title. It comes from a manifest. */
  subject?: string;
  heading: string[];
  rows: Cell[][];
  /** Markdown shows the section collapsed. */
  folded?: boolean;
}

/** GitHub refuses a comment of over 65,536 characters. The difference is for the titles and headings. */
const bytesOfRows = 48_000;
/** With more clusters than this, they share one table. */
const mostClusterTables = 12;

export function formatFindings(findings: Findings, format: Format, layout: Layout, closing?: string): string {
  if (format === "json") {
    const fields = (outcome: ManifestOutcome): object => {
      const { path, cluster, application, keys, keyChanges, warnings, leftToCluster } = outcome;
      return { ...publicFields(outcome), path, cluster, application, keys, keyChanges, warnings, leftToCluster };
    };
    return outcomeJson(
      findings.workloads,
      { notAnalysed: findings.notAnalysed, unreached: findings.unreached },
      fields,
    );
  }
  const sections = sectionsOf(findings, format).filter(({ rows }) => rows.length > 0);
  const ending = closing === undefined ? [] : [`${closing}\n`];
  if (format !== "markdown") {
    const tables = sections.map(({ title, subject, heading, rows }) => {
      const table = formatTable(
        heading.map((word) => word.toUpperCase()),
        rows,
        layout,
      );
      return title ? `${title}${subject ? ` ${printable(subject)}` : ""}:\n${table}` : table;
    });
    return [...tables, [paragraph(summaryOf(findings), layout), ...ending].join("")].join("\n");
  }
  return [`### Restamp\n\n${markdownText(summaryOf(findings))}\n`, ...markdownSections(sections), ...ending].join("\n");
}

/** The tables share the comment's room equally, and what a short one leaves goes to the longer ones. */
function markdownSections(sections: Section[]): string[] {
  const tables = new Map<Section, string>();
  let room = bytesOfRows;
  for (const section of sections.toSorted((a, b) => a.rows.length - b.rows.length)) {
    const table = markdownTable(section.heading, section.rows, room / (sections.length - tables.size));
    room -= Buffer.byteLength(table);
    tables.set(section, table);
  }
  return sections.map((section) => {
    const [{ title, subject, rows, folded }, table] = [section, tables.get(section)!];
    if (folded) return markdownDetails(`${title} (${rows.length})`, table);
    return title ? `**${title}**${subject ? ` ${codeSpan(subject.slice(0, 200))}` : ""}\n\n${table}` : table;
  });
}

export function summaryOf(findings: Findings): string {
  const { workloads, notAnalysed, unreached } = findings;
  const probable = notAnalysed.filter(({ changed }) => changed).length;
  const guess = probable > 0 ? `, of which ${probable} will probably restart` : "";
  const none = unreached || notAnalysed.length > 0 ? "No opted-in workload was rendered" : summaryLine([]);
  const parts = [
    nothingAnalysed(findings)
      ? "No opted-in workload could be analysed"
      : workloads.length > 0
        ? summaryLine(workloads)
        : none,
    notAnalysed.length > 0 && `${counted(notAnalysed.length, "item")} not analysed${guess}`,
    unreached && `${counted(unreached, "build")} that the change cannot reach`,
  ];
  return parts.filter(Boolean).join("; ");
}

/** A comment may be cut short, so it starts with what a reviewer must not miss. */
const byUrgency: OutcomeName[] = [
  "failed",
  "blocked",
  "invalid",
  "restarted",
  "reloaded",
  "deferred",
  "committed",
  "restamped",
  "current",
  "adopted",
];

/** A cluster is named after its entry point's folder, and the top of the repository has no name. */
function isNamed(cluster: string | undefined): cluster is string {
  return Boolean(cluster) && cluster !== ".";
}

function sectionsOf({ workloads, notAnalysed, warnings }: Findings, format: Format): Section[] {
  const sorted = inOrder(workloads);
  if (format === "markdown") sorted.sort((a, b) => byUrgency.indexOf(a.outcome) - byUrgency.indexOf(b.outcome));
  const hasClusters = [...workloads, ...notAnalysed].some(({ cluster }) => isNamed(cluster));
  const withCluster = (section: Section, items: { cluster?: string }[]): Section =>
    hasClusters
      ? {
          ...section,
          heading: ["Cluster", ...section.heading],
          rows: section.rows.map((row, at) => [items[at]!.cluster ?? "-", ...row]),
        }
      : section;
  const named = ({ namespace, kind, name }: ManifestOutcome): Cell[] => [namespace, `${kind}/${name}`];

  const outcomes = (items: ManifestOutcome[]): Section => {
    const hasApplications = items.some(({ application }) => application !== undefined);
    return {
      heading: ["Namespace", "Workload", ...(hasApplications ? ["Application"] : []), "Path", "Outcome", "Reason"],
      rows: items.map((each) => [
        ...named(each),
        ...(hasApplications ? [each.application ?? "-"] : []),
        each.path,
        { text: each.outcome, colour: outcomeColours[each.outcome] },
        each.reason,
      ]),
    };
  };
  const shown = sorted.filter(({ cause }) => cause !== unchanged);
  const clusters = [...groupBy(shown, ({ cluster }) => (isNamed(cluster) ? cluster : ""))].sort(([a], [b]) =>
    compareText(a, b),
  );
  const main =
    clusters.length > mostClusterTables
      ? [withCluster(outcomes(shown), shown)]
      : clusters.map(([subject, items]) => ({
          ...outcomes(items),
          ...(isNamed(subject) && { title: "Cluster", subject }),
        }));

  const flagged = sorted.flatMap((each) => (each.warnings ?? []).map((warning) => ({ ...each, warning })));
  const groups = groupBy(notAnalysed, groupOf);
  const others = (title: ReturnType<typeof groupOf>, folded = false): Section => {
    const entries = groups.get(title) ?? [];
    const rows = entries.map(({ path, kind, name, reason }) => [path, kind ? `${kind}/${name}` : "-", reason]);
    return withCluster({ title, folded, heading: ["Path", "Object", "Reason"], rows }, entries);
  };
  return [
    ...main,
    withCluster(
      {
        title: "To check",
        heading: ["Namespace", "Workload", "Warning"],
        rows: flagged.map((each) => [...named(each), each.warning]),
      },
      flagged,
    ),
    {
      title: "Left to the cluster pass",
      folded: true,
      heading: ["Namespace", "Workload", "Sources"],
      rows: sorted.flatMap((each) => (each.leftToCluster ? [[...named(each), each.leftToCluster.join(", ")]] : [])),
    },
    others("Not analysed, for an error"),
    others("Not analysed, but affected"),
    others("Not analysed, and possibly affected"),
    others("Broken before this change", true),
    others("Not analysed", true),
    // The other formats have these on stderr, which nobody sees beside a comment.
    {
      title: "Warnings",
      folded: true,
      heading: ["Warning"],
      rows: format === "markdown" ? warnings.map((each) => [each]) : [],
    },
  ];
}

type Group =
  `Not analysed${"" | ", for an error" | ", but affected" | ", and possibly affected"}` | "Broken before this change";

function groupOf({ error, alreadyBroken, changed, touched }: NotAnalysed): Group {
  if (error && !alreadyBroken) return "Not analysed, for an error";
  if (changed || touched === "directly") return "Not analysed, but affected";
  if (touched) return "Not analysed, and possibly affected";
  return alreadyBroken ? "Broken before this change" : "Not analysed";
}

export function exitCodeFor(findings: Findings, options: { check: boolean; strict: boolean }): number {
  const { workloads } = findings;
  const notAnalysed = findings.notAnalysed.filter(({ alreadyBroken }) => !alreadyBroken);
  if (notAnalysed.some(({ error }) => error === "broken")) return exitCodes.badUsage;
  const errors = notAnalysed.filter(({ error }) => error).map(({ reason }) => reason);
  // A new workload needs no restart, so it does not fail `--check`.
  const code = exitCodeOf({ outcomes: workloads.filter(({ outcome }) => outcome !== "adopted"), errors }, options);
  const needsLook =
    nothingAnalysed(findings) ||
    findings.notAnalysed.some(({ changed, touched }) => changed || touched) ||
    workloads.some(({ cause }) => cause === "missing-source" || cause === danglingAfter);
  return code === exitCodes.done && options.check && needsLook ? exitCodes.workToDo : code;
}
