export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Lists the first few items and counts the rest: `a, b, c and 2 more`. */
export function abridged(items: readonly string[], most = 3): string {
  const shown = items.slice(0, most).join(", ");
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}

export function isoTime(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}

/** Replaces line breaks and control characters, so that text from a cluster cannot send terminal escapes. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]+/gu, " ");
}

/** Shortens text from another program to fit in a one-line message. */
export function oneLine(text: string): string {
  return printable(text.length > 600 ? `${text.slice(0, 599)}…` : text).trim();
}
