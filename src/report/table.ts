import picocolors from "picocolors";
import { printable } from "../util/text.ts";

export type Colour = "green" | "cyan" | "yellow" | "red" | "dim" | "bold";
export type Cell = string | { text: string; colour: Colour };

/** Aligned columns under a heading. The last column is not padded, so a long reason wraps and leaves the rest alone. */
export function formatTable(heading: string[], rows: Cell[][], coloured: boolean): string {
  const colours = picocolors.createColors(coloured);
  const all = [heading.map((text): Cell => ({ text, colour: "dim" })), ...rows];
  const textOf = (cell: Cell): string => printable(typeof cell === "string" ? cell : cell.text);
  const widths = heading.map((_, column) => all.reduce((most, row) => Math.max(most, textOf(row[column]!).length), 0));

  const format = (cell: Cell, column: number): string => {
    const text = textOf(cell);
    const padding = " ".repeat(widths[column]! - text.length);
    return (typeof cell === "string" ? text : colours[cell.colour](text)) + padding;
  };
  return all.map((row) => `${row.map(format).join("  ").trimEnd()}\n`).join("");
}
