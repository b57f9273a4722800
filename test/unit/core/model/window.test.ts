import fc from "fast-check";
import { expect, test } from "vitest";
import { parseWindow } from "../../../../src/core/model/window.ts";
import { patience, runs } from "../../../support/property-runs.ts";
import { attempt, garbage, slipsIn, soupOf } from "../../../support/random-text.ts";

const [minute, hour] = [60_000, 3_600_000];
const horizon = 48 * hour;

/** A moment at which the clocks change in each zone: by an hour, by half an hour, at midnight, or not at all. */
const changes = [
  ["Europe/Berlin", "2027-03-28T01:00Z"],
  ["Europe/Berlin", "2027-10-31T01:00Z"],
  ["America/New_York", "2027-03-14T07:00Z"],
  ["America/New_York", "2027-11-07T06:00Z"],
  ["Australia/Lord_Howe", "2027-04-03T15:00Z"],
  ["Australia/Lord_Howe", "2027-10-02T15:30Z"],
  ["America/Santiago", "2026-04-05T03:00Z"],
  ["America/Santiago", "2026-09-06T04:00Z"],
  ["Asia/Kathmandu", "2028-02-28T18:15Z"],
  ["UTC", "2027-12-31T00:00Z"],
].map(([zone, time]) => ({ zone: zone!, at: Date.parse(time!) }));

interface Field {
  text: string;
  /** `undefined` stands for `*`. */
  values?: number[];
}

function fieldOf(min: number, max: number, likely = fc.integer({ min, max })): fc.Arbitrary<Field> {
  const span = (from: number, to: number, step = 1) =>
    Array.from({ length: Math.floor((to - from) / step) + 1 }, (_, index) => from + index * step);
  const range = fc.tuple(likely, likely).map((ends) => ends.sort((a, b) => a - b));
  const term = fc.oneof(
    likely.map((value) => ({ text: `${value}`, values: [value] })),
    range.map(([from, to]) => ({ text: `${from}-${to}`, values: span(from, to) })),
    fc.tuple(range, fc.integer({ min: 2, max: 5 })).map(([[from, to], step]) => {
      return { text: `${from}-${to}/${step}`, values: span(from, to, step) };
    }),
  );
  return fc.array(term, { minLength: 1, maxLength: 2 }).map((terms) => {
    return { text: terms.map(({ text }) => text).join(","), values: terms.flatMap(({ values }) => values) };
  });
}

const orAny = (field: fc.Arbitrary<Field>, weight: number) =>
  fc.oneof({ arbitrary: fc.constant<Field>({ text: "*" }), weight }, { arbitrary: field, weight: 2 });
const fields = fc.tuple(
  orAny(fieldOf(0, 59), 2),
  orAny(fieldOf(0, 23, fc.constantFrom(0, 1, 2, 2, 3, 4, 12, 23)), 1),
  orAny(fieldOf(1, 28), 10),
  orAny(fieldOf(1, 12), 20),
  orAny(fieldOf(0, 6), 4),
);

const offsets = new Map<string, number>();

/** What the clocks on the wall show, as a date to be read in UTC. They change only on a quarter of an hour. */
function wallClock(zone: string, time: number): Date {
  const quarter = time - (time % (15 * minute));
  const key = `${zone} ${quarter}`;
  if (!offsets.has(key)) {
    const shown = new Date(quarter).toLocaleString("sv", { timeZone: zone });
    offsets.set(key, Date.parse(`${shown}Z`) - quarter);
  }
  return new Date(time + offsets.get(key)!);
}

function isOpen([minutes, hours, days, months, weekdays]: Field[], wall: Date): boolean {
  const has = (field: Field | undefined, value: number) => field!.values?.includes(value) ?? true;
  const [onDay, onWeekday] = [has(days, wall.getUTCDate()), has(weekdays, wall.getUTCDay())];
  const onDate = days!.values && weekdays!.values ? onDay || onWeekday : onDay && onWeekday;
  const atTime = has(minutes, wall.getUTCMinutes()) && has(hours, wall.getUTCHours());
  return onDate && atTime && has(months, wall.getUTCMonth() + 1);
}

test("a window opens at the first minute that the wall clock allows, as clocks change", { timeout: patience }, () => {
  const offset = fc.noBias(fc.integer({ min: -3 * hour, max: 2 * hour }));
  const property = fc.property(
    fc.noBias(fc.constantFrom(...changes)),
    fc.noBias(fields),
    offset,
    ({ zone, at }, cron, shift) => {
      const text = `CRON_TZ=${zone} ${cron.map((field) => field.text).join(" ")}`;
      const now = at + shift;
      let first = now - (now % minute);
      while (first < now + horizon && !isOpen(cron, wallClock(zone, first))) first += minute;

      const iso = (time: number) => `${text}: ${new Date(Math.min(time, now + horizon)).toISOString()}`;
      expect(iso(parseWindow(text).opensAt(now))).toBe(iso(Math.max(first, now)));
    },
  );
  fc.assert(property, runs(200));
});

test("a window that lies wholly in the hour that is now skipped each spring stays shut", () => {
  const window = parseWindow("CRON_TZ=America/New_York * 2 * 3 0#2");
  expect(window.opensAt(Date.UTC(2027, 0))).toBeGreaterThan(Date.UTC(2028, 0));
});

test("any text is refused in one line, or is a window that opens some day", { timeout: patience }, () => {
  const pieces = [..."*/-,?LW#+0", "31", "60", "MON", "FEB", "@daily", " ", "TZ=", ":"];
  const valid = fields.map((cron) => cron.map(({ text }) => text).join(" "));
  const odd = fc.array(fc.oneof(fc.constant("*"), fc.constant("*"), soupOf(pieces, 2)), { minLength: 5, maxLength: 5 });
  const texts = fc.oneof(
    slipsIn(valid, pieces),
    odd.map((each) => each.join(" ")),
    garbage,
  );
  const now = Date.UTC(2027, 5, 1);
  const property = fc.property(texts, (text) => {
    expect(attempt(parseWindow, text)?.opensAt(now) ?? now).toBeGreaterThanOrEqual(now);
  });
  fc.assert(property, runs(600));
});
