import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseRulesFile } from "../../../src/cli/rules-parser.ts";
import { parseQuery } from "../../../src/core/selection/promql.ts";
import { readCheck } from "../../../src/observe/checks/read.ts";
import { authority, leaf } from "../../support/certificates.ts";
import { type Respond, startFakePrometheus, vector } from "../../support/fake-prometheus.ts";
import { policyFrom } from "../../support/scene.ts";
import { folder } from "../repo/manifests/folder.ts";

const parse = (text: string) => parseRulesFile(text, "rules.yaml", policyFrom());
const query = 'errors{pod=~"$pods"}';
const pods = [true, false].map((ready) => ({ name: `web-${ready}`, ready }));

async function read(respond: Respond, fields = {}, { tls, path = "", ...reader }: any = {}) {
  const server = await startFakePrometheus(respond, tls);
  const prometheus = { url: server.url + path, query, max: 0.01, ...fields };
  const [check] = parse(JSON.stringify({ checks: [{ name: "errors", prometheus }] })).checks;
  const context = { signal: new AbortController().signal, ...reader };
  const workload = { namespace: "shop", name: "web" };
  const answer = await readCheck(
    context,
    { ...check!, timeout: reader.timeout ?? 60_000 },
    workload as any,
    pods as any,
  );
  server.close();
  return { ...answer, requests: server.requests };
}

const answering =
  (body: string, code = 200, headers = {}): Respond =>
  (_, response) =>
    response.writeHead(code, headers).end(body);

describe("a Prometheus check", () => {
  const scalar = JSON.stringify({ data: { resultType: "scalar", result: [0, "1"] } });
  test.each([
    [answering(vector(0.01)), {}, "pass", "0.01"],
    [answering(vector(0.5)), {}, "fail", "0.5 is over 0.01"],
    [answering(vector("+Inf")), {}, "fail", "Infinity is over 0.01"],
    [answering(vector(-1)), { min: 0 }, "fail", "-1 is under 0"],
    [answering(scalar), {}, "fail", "1 is over 0.01"],
    [answering(vector()), {}, "unknown", "the result is empty"],
    [answering(vector("NaN")), {}, "unknown", "the result is NaN"],
    [answering(vector()), { noData: "pass" }, "pass", "the result is empty"],
    [answering(vector("NaN")), { noData: "pass" }, "pass", "the result is NaN"],
    [answering(vector(0, 0)), { noData: "pass" }, "unknown", "2 series came back instead of one"],
    [
      answering('{"error":"parse error"}', 400),
      { noData: "pass" },
      "unknown",
      "Prometheus answered HTTP 400 (parse error)",
    ],
    [answering("", 302, { location: "/elsewhere" }), {}, "unknown", "Prometheus answered HTTP 302"],
    [answering("<html>"), {}, "unknown", "the answer is neither a number nor an instant vector"],
    [answering(" ".repeat(2 ** 21)), {}, "unknown", "the answer is over 1 MiB, and should be one number"],
    [((_, response) => response.destroy()) as Respond, {}, "unknown", "Prometheus cannot be reached (ECONNRESET)"],
  ])("gives a verdict or none (%#)", async (respond, fields, result, text) => {
    const query = 'errors{pod=~"(?:web-true)"}';
    expect(await read(respond, fields)).toMatchObject({ result, text, query, requests: [{ query }] });
  });

  test("is unknown when no answer comes", async () => {
    expect(await read(() => undefined, {}, { timeout: 20 })).toMatchObject({ text: "no answer came in 20ms" });
  });

  test("sends a token and headers to a server that its CA vouches for, and shows neither", async () => {
    const ca = await authority("ca");
    const tls = await leaf("mimir", ["127.0.0.1"], { issuer: ca });
    const files = folder({ token: "hunter2\n", "ca.crt": ca.cert });
    const fields = { tokenFile: join(files, "token"), headers: { "X-Scope-OrgID": "shop" } };
    const trusting = { ...fields, caFile: join(files, "ca.crt") };
    const echo = answering("bad token hunter2", 401, { "content-type": "text/plain" });
    expect(await read(echo, trusting, { tls, path: "/prometheus/" })).toMatchObject({
      text: "Prometheus answered HTTP 401 (bad token …)",
      requests: [
        { path: "/prometheus/api/v1/query", headers: { authorization: "Bearer hunter2", "x-scope-orgid": "shop" } },
      ],
    });
    expect(await read(echo, fields, { tls })).toMatchObject({ result: "unknown", requests: [] });
    expect(await read(echo, trusting, { tls, hasForeignRules: true })).toMatchObject({
      result: "unknown",
      requests: [],
    });
  });
});

test.each([
  ['a{n="$namespace",w="$workload"}', 'a{n="shop",w="web.v2"}'],
  ["a{w=~'${workload}-.*$',p!~ `$pods`}", "a{w=~'web[.]v2-.*$',p!~ `(?:web[.]v2-a|b)`}"],
  ['a{i=~"$pods:80"} # $unused', 'a{i=~"(?:web[.]v2-a|b):80"} # $unused'],
  [
    'label_replace(a, "b", "$1 ${c} \\" $workload", "d", "(?P<c>.*)")',
    'label_replace(a, "b", "$1 ${c} \\" web.v2", "d", "(?P<c>.*)")',
  ],
])("the query %s is filled in as text", (written, sent) => {
  expect(parseQuery(written)({ namespace: "shop", workload: "web.v2", pods: ["web.v2-a", "b"] })).toBe(sent);
});

test("a name that could end a string is never put in a query", () => {
  expect(() => parseQuery('a{w="$workload"}')({ namespace: "a", workload: '"} or b{', pods: [] })).toThrow(
    "cannot be put",
  );
});

describe("the rules file", () => {
  const prometheus = (fields: string) => `name: a\n    prometheus:\n      url: http://p\n      ${fields}`;
  test.each([
    [prometheus("query: job:$workload:up\n      max: 1"), '5: "$workload" must be inside quotes'],
    [prometheus('query: a{p=~"$pod"}\n      max: 1'), "5: unknown placeholder $pod; did you mean $pods?"],
    [prometheus('query: a{p=~"${pod}"}\n      max: 1'), "5: unknown placeholder $pod"],
    [prometheus('query: a{p="$pods"}\n      max: 1'), "5: $pods is a regular expression"],
    [prometheus("query: a"), "3: prometheus needs min or max"],
    [prometheus("query: a\n      max: 1%"), '6: "1%" is not a number'],
    [prometheus("query: a\n      min: 2\n      max: 1"), "6: min is above max"],
    [prometheus("query: a\n      maks: 1"), '6: unknown key "maks"; did you mean max?'],
    [prometheus("max: 1"), "the check has no query"],
    ["{ name: a, prometheus: { url: 'http://u:p@p', query: a, max: 1 } }", "may hold no password"],
    ["{ name: a }", "2: a check needs either prometheus or http"],
    ["{ name: a, http: { port: 80, path: /../../x } }", "is not a port and a path"],
    ["{ name: a, http: { port: 80 }, intervall: 1s }", "did you mean interval?"],
    ["{ name: a, http: { port: 80 }, interval: 1ms }", "is not between 1s and 10m"],
    ["{ name: a, http: { port: 80 }, failures: 0 }", "failures must be at least 1"],
    ["{ name: a, http: { port: 80 } }\n  - { name: a, http: { port: 81 } }", "3: there is already a check"],
    [
      "{ name: a, http: { port: 80 } }\nworkloads:\n  - annotations: { restamp.io/checks: b }",
      "4: restamp.io/checks: unk",
    ],
  ])("refuses %j", (check, message) => {
    expect(() => parse(`checks:\n  - ${check}\n`)).toThrow(message);
  });

  test("may give a check to workloads, wherever it defines it", () => {
    const rules = parse(
      "workloads:\n  - annotations: { restamp.io/checks: a }\nchecks:\n  - { name: a, http: { port: web } }",
    );
    expect(rules).toMatchObject({ warnings: [], checks: [{ type: "http", port: "web", path: "/", failures: 3 }] });
  });
});
