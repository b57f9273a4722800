export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** The first few, and how many more. */
export function abridged(items: readonly string[], most = 3): string {
  const shown = items.slice(0, most).join(", ");
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}

export function isoTime(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}

/** Keeps text from a cluster on one line, and out of control of the terminal. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]+/gu, " ");
}

/** Someone else's words, cut down to fit in a one-line message. */
export function oneLine(text: string): string {
  return printable(text.length > 600 ? `${text.slice(0, 599)}…` : text).trim();
}
