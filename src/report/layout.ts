import picocolors from "picocolors";
import wrapAnsi from "wrap-ansi";
import { printable } from "../util/text.ts";

export type Colour = "green" | "cyan" | "yellow" | "red" | "dim" | "bold";

/** How a report for people is laid out. */
export interface Layout {
  coloured: boolean;
  /** In columns. `Infinity` stands for `-o wide`, which wraps nothing and leaves nothing out. */
  width: number;
}

export function isWide({ width }: Layout): boolean {
  return width === Infinity;
}

export function paint(text: string, colour: Colour | undefined, { coloured }: Layout): string {
  return colour && coloured ? picocolors.createColors(true)[colour](text) : text;
}

/** The lines of a text, none of them wider than this. The text may come from a cluster. */
export function wrapped(text: string, width: number): string[] {
  const plain = printable(text);
  const fits = width === Infinity || Buffer.byteLength(plain) <= width;
  return fits ? [plain] : wrapAnsi(plain, Math.max(1, width), { hard: true }).split("\n");
}

/** A sentence whose later lines are indented a little more than its first. */
export function paragraph(text: string, { width }: Layout, indent = ""): string {
  const whole = indent + printable(text);
  const lines = Buffer.byteLength(whole) <= width ? [printable(text)] : wrapped(text, width - indent.length - 2);
  return lines.map((line, index) => `${indent}${index > 0 ? "  " : ""}${line}\n`).join("");
}
