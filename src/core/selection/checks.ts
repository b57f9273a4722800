import { closest } from "fastest-levenshtein";
import * as v from "valibot";
import { formatDuration, minute, parseDuration, second } from "../../util/duration.ts";
import { ParseError, quote } from "../../util/errors.ts";
import { typedList, unique } from "../../util/lists.ts";
import { parseChoice, parseCount } from "../../util/scalars.ts";
import { type Check, type HttpCheck, longestCheckName, mostChecks, type PrometheusCheck } from "../model/check.ts";
import { parseQuery } from "./promql.ts";
import { parseReloadUrl } from "./reload-settings.ts";

// The list `checks` of the rules file, and the annotation that picks from it.

const text = (description: string): v.GenericSchema<string> => v.pipe(v.string("text"), v.description(description));
const number = (description: string): v.GenericSchema<string | number> =>
  v.pipe(v.union([v.string(), v.number()], "a number"), v.description(description));

const prometheus = v.strictObject(
  {
    url: text("Where Prometheus answers, without /api/v1/query"),
    query: text("PromQL that gives one number. $namespace, $workload and $pods are filled in"),
    min: v.optional(number("The lowest value that passes")),
    max: v.optional(number("The highest value that passes")),
    noData: v.optional(text("pass or unknown: what an empty result or NaN counts as")),
    tokenFile: v.optional(text("A file with a bearer token")),
    caFile: v.optional(text("A file with the certificates to trust")),
    headers: v.optional(v.record(v.string(), v.string("text"), "a map")),
  },
  "a map",
);

const http = v.strictObject(
  {
    port: number("A port that the pod declares, by number or name"),
    path: v.optional(text("The path to GET")),
    scheme: v.optional(text("http or https")),
  },
  "a map",
);

export const checkSchema = v.strictObject(
  {
    name: text("What restamp.io/checks calls it"),
    prometheus: v.optional(prometheus),
    http: v.optional(http),
    interval: v.optional(text("The time between readings")),
    timeout: v.optional(text("How long a reading may take")),
    failures: v.optional(number("How many readings in a row must fail")),
    soak: v.optional(text("The shortest soak of a workload that has this check")),
  },
  "a map",
);

export type WrittenCheck = v.InferOutput<typeof checkSchema>;

/** The keys that may stand under each key of a check. */
export const checkFields = { checks: checkSchema.entries, prometheus: prometheus.entries, http: http.entries };

/** Runs a parser, and gives a mistake the line of this path within the check. */
export type At = <T>(path: string[], parse: () => T) => T;

export function parseCheck(written: WrittenCheck, earlier: readonly Check[], at: At): Check {
  const { name, prometheus, http, interval = "10s", timeout = "10s", failures = 3, soak = "0s" } = written;
  const expect = (path: string[], isRight: boolean, mistake: string): void => at(path, () => demand(isRight, mistake));
  expect(
    ["name"],
    /^[\w.-]+$/.test(name) && name.length <= longestCheckName,
    `a check's name is up to ${longestCheckName} letters, digits, dots, dashes and underscores`,
  );
  expect(["name"], !earlier.some((each) => each.name === name), `there is already a check called ${quote(name)}`);
  expect([], !prometheus !== !http, "a check needs either prometheus or http");
  const count = at(["failures"], () => parseCount(String(failures)));
  expect(["failures"], count > 0, "failures must be at least 1");
  return {
    name,
    interval: at(["interval"], () => durationUpTo(interval, 10 * minute)),
    timeout: at(["timeout"], () => durationUpTo(timeout, minute)),
    failures: count,
    soak: at(["soak"], () => parseDuration(soak)),
    ...(prometheus
      ? parsePrometheus(prometheus, (path, parse) => at(["prometheus", ...path], parse))
      : at(["http"], () => parseHttp(http!))),
  };
}

function parsePrometheus(written: v.InferOutput<typeof prometheus>, at: At): PrometheusCheck {
  const { url, query, noData = "unknown", headers = {}, tokenFile, caFile } = written;
  const [min, max] = (["min", "max"] as const).map((key) => at([key], () => parseLimit(written[key])));
  at([], () => demand(min !== undefined || max !== undefined, "prometheus needs min or max"));
  at(["min"], () => demand((min ?? -Infinity) <= (max ?? Infinity), "min is above max, so nothing could pass"));
  // The rules are published in a ConfigMap, which is no place for a password.
  const isUrl = URL.canParse(url) && /^https?:\/\/[^/@]+(\/|$)/.test(url);
  at(["url"], () => demand(isUrl, "url must start with http:// or https://, and may hold no password"));
  return {
    type: "prometheus",
    url,
    query: at(["query"], () => parseQuery(query)),
    min,
    max,
    passesWithoutData: at(["noData"], () => parseChoice(noData, ["pass", "unknown"])) === "pass",
    headers,
    tokenFile,
    caFile,
  };
}

function parseHttp({ port, path = "/", scheme = "http" }: v.InferOutput<typeof http>): HttpCheck {
  const url = `${parseChoice(scheme, ["http", "https"])}://:${port}${path.startsWith("/") ? "" : "/"}${path}`;
  return { type: "http", ...parseReloadUrl(url) };
}

function parseLimit(given: string | number | undefined): number | undefined {
  if (given === undefined) return undefined;
  demand(given !== "" && Number.isFinite(Number(given)), `${quote(String(given))} is not a number such as 0.01`);
  return Number(given);
}

function durationUpTo(given: string, longest: number): number {
  const duration = parseDuration(given);
  demand(duration >= second && duration <= longest, `${quote(given)} is not between 1s and ${formatDuration(longest)}`);
  return duration;
}

function demand(isRight: boolean, mistake: string): void {
  if (!isRight) throw new ParseError(mistake);
}

/** The checks that an annotation names. */
export function pickChecks(list: string, defined: readonly Check[] = []): Check[] | undefined {
  const [wanted, names] = [unique(typedList(list)), defined.map(({ name }) => name)];
  demand(wanted.length <= mostChecks, `it names more than ${mostChecks} checks`);
  const checks = wanted.map((name) => {
    const check = defined.find((each) => each.name === name);
    if (check) return check;
    const hint = names.length > 0 ? `did you mean ${closest(name.slice(0, 80), names)}?` : "--config defines none";
    throw new ParseError(`unknown check ${quote(name)}; ${hint}`);
  });
  return checks.length > 0 ? checks : undefined;
}
