import { oneLine, printable } from "../util/text.ts";
import type { Cell } from "./table.ts";

/** For Restamp's own words. Anything from a manifest goes in a code span. */
export function markdownText(text: string): string {
  return printable(text).replace(/[\\`*_[\]<>&|~#]/g, "\\$&");
}

/** Shows as many rows as fit in `bytes`, and counts the rest. */
export function markdownTable(heading: string[], rows: Cell[][], bytes = 12_000): string {
  const line = (cells: string[]): string => `| ${cells.join(" | ")} |\n`;
  const shown = rows.map((row) => line(row.map(codeSpan))).filter((text) => (bytes -= Buffer.byteLength(text)) >= 0);
  const more = shown.length < rows.length ? `\nAnd ${rows.length - shown.length} more.\n` : "";
  return line(heading) + line(heading.map(() => "---")) + shown.join("") + more;
}

export function markdownDetails(summary: string, body: string): string {
  return `<details><summary>${summary}</summary>\n\n${body}\n</details>\n`;
}

/** A code span is the one place where `@name`, `#12`, a URL and HTML all stay text. */
export function codeSpan(cell: Cell): string {
  // Renderers disagree on a backslash before a bar, so none is left there.
  const text = oneLine(typeof cell === "string" ? cell : cell.text)
    .replaceAll("`", "'")
    .replace(/\\*\|/g, "\\|");
  return text === "" ? "" : `\`${text}\``;
}
