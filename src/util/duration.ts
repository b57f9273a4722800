import { ParseError, quote } from "./errors.ts";

export const second = 1000;
export const minute = 60 * second;
const hour = 60 * minute;
const day = 24 * hour;

const units: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: second, m: minute, h: hour };
/** Go's limit, 2^63 nanoseconds. It also keeps every sum with a time inside the range of `Date`. */
const maxDuration = 2 ** 63 / 1e6;

/** A Go duration such as `90s`, `1h30m` or `1.5h`, in milliseconds. */
export function parseDuration(text: string): number {
  const unsigned = text.replace(/^\+/, "");
  if (unsigned === "0") return 0;

  const terms = [...unsigned.matchAll(/(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/gy)];
  const total = terms.reduce((sum, [, amount, unit]) => sum + Number(amount) * units[unit!]!, 0);
  if (unsigned === "" || terms.map(([term]) => term).join("") !== unsigned || total > maxDuration) {
    throw new ParseError(`${quote(text)} is not a duration such as 90s, 15m or 1h30m`);
  }
  return total;
}

/** Formats a duration with its two largest units, such as `1h30m`. */
export function formatDuration(ms: number): string {
  if (ms > 0 && ms < second) return `${Math.ceil(ms)}ms`;
  const parts = [
    [Math.floor(ms / day), "d"],
    [Math.floor((ms % day) / hour), "h"],
    [Math.floor((ms % hour) / minute), "m"],
    [Math.floor((ms % minute) / second), "s"],
  ] as const;
  const first = parts.findIndex(([amount]) => amount > 0);
  if (first === -1) return "0s";
  return parts
    .slice(first, first + 2)
    .map(([amount, unit]) => (amount > 0 ? `${amount}${unit}` : ""))
    .join("");
}

export function wholeSecond(time: number): number {
  return time - (time % second);
}
