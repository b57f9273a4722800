import { highest } from "../util/lists.ts";
import { printable } from "../util/text.ts";
import { type Colour, type Layout, paint, wrapped } from "./layout.ts";

export type Cell = string | { text: string; colour: Colour };

const gap = 2;
/** With less room than this, the last column goes under its row, unless two lines hold it. */
const narrowestProse = 30;
const narrowestColumn = 8;
const underRow = "    ";

/** Aligned columns under a heading. The last is prose: it wraps, and a long text that rows share is given once. */
export function formatTable(heading: string[], rows: Cell[][], layout: Layout): string {
  const all = [heading.map((text): Cell => ({ text, colour: "dim" })), ...rows];
  const texts = all.map((row) => row.map((cell) => printable(typeof cell === "string" ? cell : cell.text)));
  const natural = heading.map((_, column) =>
    highest(
      texts.map((row) => row[column]!.length),
      0,
    ),
  );
  const last = heading.length - 1;
  const room = layout.width - spanOf(natural.slice(0, last));
  const isBeside = last === 0 || room >= Math.min(natural[last]! / 2, narrowestProse);
  const widths = isBeside ? [...natural.slice(0, last), room] : narrowed(natural.slice(0, last), layout.width);
  const proseWidth = isBeside ? room : layout.width - underRow.length;

  const linesOf = (row: Cell[], index: number): string[] => {
    const painted = (text: string, column: number): string =>
      paint(text, typeof row[column] === "string" || text === "" ? undefined : row[column]!.colour, layout);
    const own = texts[index]!;
    const isRepeated = own[last]!.length > proseWidth && own[last] === texts[index - 1]?.[last];
    const cells = own.map((text, column) =>
      wrapped(column === last && isRepeated ? "(as above)" : text, widths[column] ?? proseWidth),
    );
    const beside = isBeside ? cells : cells.slice(0, last);
    const lines = Array.from({ length: Math.max(...beside.map(({ length }) => length)) }, (_, line) =>
      beside
        .map(({ [line]: text = "" }, column) => {
          const padding = column === last ? 0 : Math.max(0, widths[column]! - text.length);
          return painted(text, column) + " ".repeat(padding);
        })
        .join(" ".repeat(gap)),
    );
    const under = isBeside || index === 0 ? [] : cells[last]!.filter(Boolean);
    return [...lines, ...under.map((text) => underRow + painted(text, last))];
  };
  return all
    .flatMap(linesOf)
    .map((line) => `${line.trimEnd()}\n`)
    .join("");
}

/** The room that these columns take, with the gap after each. */
function spanOf(widths: number[]): number {
  return widths.reduce((sum, width) => sum + width + gap, 0);
}

/** Takes from the widest columns until all fit. Their cells then wrap. */
function narrowed(natural: number[], width: number): number[] {
  const widths = [...natural];
  while (spanOf(widths) - gap > width && Math.max(...widths) > narrowestColumn) {
    widths[widths.indexOf(Math.max(...widths))]!--;
  }
  return widths;
}
