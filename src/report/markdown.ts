import { printable } from "../util/text.ts";
import type { Cell } from "./table.ts";

/** GitHub refuses a comment of over 65,536 characters, and a report has up to five tables. */
const longestTable = 12_000;

/** For Restamp's own words. Anything from a manifest goes in a table. */
export function markdownText(text: string): string {
  return printable(text).replace(/[\\`*_[\]<>&|~#]/g, "\\$&");
}

/** Every cell is a code span, the one place where `@name`, `#12`, a URL and HTML all stay text. */
export function markdownTable(heading: string[], rows: Cell[][]): string {
  const line = (cells: string[]): string => `| ${cells.join(" | ")} |\n`;
  let room = longestTable;
  const shown = rows.map((row) => line(row.map(codeSpan))).filter(({ length }) => (room -= length) >= 0);
  const more = shown.length < rows.length ? `\nAnd ${rows.length - shown.length} more.\n` : "";
  return line(heading) + line(heading.map(() => "---")) + shown.join("") + more;
}

export function markdownDetails(summary: string, body: string): string {
  return `<details><summary>${summary}</summary>\n\n${body}\n</details>\n`;
}

function codeSpan(cell: Cell): string {
  // Renderers disagree on a backslash before a bar, so none is left there.
  const text = printable(typeof cell === "string" ? cell : cell.text)
    .replaceAll("`", "'")
    .replace(/\\*\|/g, "\\|");
  return text.trim() === "" ? "" : `\`${text}\``;
}
