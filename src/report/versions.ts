import { versionHashLength } from "../core/model/pins.ts";
import type { Rollback, Version } from "../operator/versions.ts";
import { abridged, isoTime, printable } from "../util/text.ts";
import { type Layout, paragraph } from "./layout.ts";
import { type Cell, formatTable } from "./table.ts";

const verdictColours = { good: "green", halted: "red", unproven: "yellow" } as const;

export function versionFields({ name, at, changed, writer, verdict, isPresent, runBy }: Version): object {
  return {
    name,
    written: at ? isoTime(at) : null,
    changed: changed ?? null,
    writer: writer ?? null,
    verdict: verdict ?? "unproven",
    present: isPresent,
    runBy,
  };
}

export function versionsText(versions: Version[], layout: Layout): string {
  const rows = versions.map(({ name, at, changed = [], writer = "-", verdict, isPresent, runBy }): Cell[] => [
    name.slice(-versionHashLength) + (isPresent ? " (present)" : ""),
    at ? isoTime(at) : "-",
    writer,
    abridged(changed) || "-",
    { text: verdict ?? "unproven", colour: verdictColours[verdict ?? "unproven"] },
    abridged(runBy.map((ref) => ref.slice(ref.indexOf("/") + 1))) || "-",
  ]);
  return formatTable(["VERSION", "WRITTEN", "BY", "CHANGED", "VERDICT", "RUN BY"], rows, layout);
}

export function rollbackText({ from, to }: Rollback, subject: string, isDryRun: boolean, layout: Layout): string {
  const [halts, go] = isDryRun ? ["Would halt", "would go"] : ["Halted", "go"];
  const keys = from.changed ? `, which changed ${abridged(from.changed)}` : "";
  const command = `restamp versions ${subject} --print ${to.name.slice(-versionHashLength)}`;
  const lines = [
    `${halts} ${from.name}${keys}`,
    `These ${go} back to ${to.name} on the next pass: ${abridged(from.runBy, 20) || "none, since no workload runs it"}`,
    "The source stays as it is, and halted until it is corrected. This prints what it was:",
  ];
  return lines.map((line) => paragraph(line, layout)).join("") + `  ${printable(command)}\n`;
}
