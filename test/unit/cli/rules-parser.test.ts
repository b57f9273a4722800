import { describe, expect, test } from "vitest";
import { parseRulesFile } from "../../../src/cli/rules-parser.ts";
import { workloadParser } from "../../../src/core/selection/managed-workload.ts";
import { deployment } from "../../support/objects.ts";
import { policyFrom } from "../../support/scene.ts";

const autoKey = "reloader.stakater.com/auto";
const parse = (text) => parseRulesFile(text, "rules.yaml", policyFrom());
const rule = (match, annotations = `${autoKey}: "true"`) =>
  `  - match: ${match}\n    annotations: { ${annotations} }\n`;

function managed(rules, object = deployment("api-1", { labels: { tier: "web" } }), kind = "Deployment") {
  const policy = { ...policyFrom(), central: parse(`workloads:\n${rules}`) };
  const located = { ...object, metadata: { ...object.metadata, namespace: "team-a" } };
  return workloadParser(policy)(
    policy.kinds.find(({ name }) => name === kind)!,
    located,
  ).managed;
}

describe("a rule", () => {
  test.for([
    ['{ namespaces: ["team-.*"], kinds: [deploy], names: ["api-.*"], selector: "tier=web" }', true],
    ["{ names: api-1 }", true],
    ['{ names: ["api"] }', false],
    ['{ names: ["api|1"] }', false],
    ["{ kinds: [StatefulSet] }", false],
    ['{ selector: "tier!=web" }', false],
  ])("with the match %s applies: %s", ([match, applies]) => {
    expect(managed(rule(match)) !== undefined).toBe(applies);
  });

  test("can set a workload's stage and soak", () => {
    const annotations = `${autoKey}: "true", restamp.io/stage: -1, restamp.io/soak: 5m`;
    expect(managed(rule("{}", annotations))!.settings).toMatchObject({ stage: -1, soak: 300_000 });
  });

  test("gives way to a later rule, and to the object's own annotation in either place", () => {
    expect(managed(rule("{}") + rule("{}", `${autoKey}: false`))).toBeUndefined();
    for (const place of ["annotations", "templateAnnotations"]) {
      expect(managed(rule("{}"), deployment("api", { [place]: { [autoKey]: "false" } }))).toBeUndefined();
    }
    const both = managed(
      rule("{}"),
      deployment("api", { templateAnnotations: { "secret.reloader.stakater.com/reload": "db" } }),
    );
    expect(both!.rules.all.map(({ type }) => type)).toEqual(["auto", "name", "auto"]);
  });

  test("opts a Job in only if it names that kind", () => {
    expect(managed(rule("{}"), undefined, "Job")).toBeUndefined();
    expect(managed(rule("{ kinds: [Job] }"), undefined, "Job")).toBeDefined();
  });

  test("cannot hang a pass with a pattern that backtracks", () => {
    expect(managed(rule('{ names: ["(a+)+b"] }'), deployment("a".repeat(250)))).toBeUndefined();
  });
});

describe("the file", () => {
  test.for(["", "# nothing yet\n", "---\nworkloads:\nsources: []\n", "workloads: []\r\n---\r\n"])(
    "%j holds no rule",
    (text) => {
      expect(parse(text).id).toBe(parse("{}").id);
    },
  );

  test.for([
    ["workload: []", 'rules.yaml:1: unknown key "workload"; did you mean workloads?'],
    [
      "workloads:\n  - match: {}\n    anotations: {}",
      'rules.yaml:3: unknown key "anotations"; did you mean annotations?',
    ],
    ["workloads:\n  - match: {}", "rules.yaml:2: the rule has no annotations"],
    [
      `workloads:\n${rule("{}", "restamp.io/hld: true")}`,
      'rules.yaml:3: unknown annotation "restamp.io/hld"; did you mean restamp.io/hold?',
    ],
    [`workloads:\n${rule("{}", "reloader.stakater.com/ignore: true")}`, "belongs in a rule under sources"],
    [
      `workloads:\n${rule("{}", "restamp.io/cooldown: soon")}`,
      'rules.yaml:3: restamp.io/cooldown: "soon" is not a duration',
    ],
    [
      `sources:\n${rule("{}", "reloader.stakater.com/ignore: yes")}`,
      'rules.yaml:3: reloader.stakater.com/ignore: "yes" is not',
    ],
    [
      `workloads:\n${rule("{ kinds: [Deploymnet] }")}`,
      'rules.yaml:2: unknown kind "Deploymnet"; did you mean Deployment?',
    ],
    [`workloads:\n${rule('{ names: ["*-api"] }')}`, 'rules.yaml:2: "*-api" is not an RE2 pattern'],
    [`workloads:\n${rule('{ names: ["a)|(b"] }')}`, "is not an RE2 pattern"],
    [`workloads:\n${rule("{ names: [] }")}`, "rules.yaml:2: names must be a list with at least one entry"],
    ["workloads:\n  - match:\n    annotations: {}", "rules.yaml:2: match must be a map"],
    ["workloads: []\n---\nsources: []", "rules.yaml:2: the rules must be in one YAML document"],
    ["workloads: [\n", "rules.yaml:"],
    [`#${"x".repeat(210_000)}`, "over the limit of 200 KiB"],
  ])("is refused with the line and the cause: %#", ([text, message]) => {
    expect(() => parse(text)).toThrow(message);
  });
});

describe("a rules file", () => {
  test.for(["\n", "\r\n", "\r"])("reads the same with the line ending %j", (ending) => {
    const text = `# Ours\nworkloads:\n${rule("{ names: [api-.*, 'a{1,2}', '[A-z]+', a.b] }")}`;
    expect(parse(text.replaceAll("\n", ending))).toMatchObject({ id: parse(text).id, warnings: [] });
  });

  test.for([
    ["# Nothing\n", /^rules.yaml has no rules/],
    [`workloads:\n${rule('{ names: "api-1, api-2" }')}`, /^rules.yaml:2: .*did you mean \[api-1, api-2\]/],
    [`workloads:\n${rule("{ namespaces: [Noopt] }")}`, /^rules.yaml:2: .*did you mean noopt/],
    [`workloads:\n${rule("{ names: [api-*] }")}`, /^rules.yaml:2: .*did you mean api-\.\*/],
    [`workloads:\n${rule("{}", "wave.pusher.com/update-on-config-change: true")}`, /^rules.yaml:3: .*without --wave/],
  ] as const)("warns of %j", ([text, warning]) => {
    expect(parse(text).warnings).toEqual([expect.stringMatching(warning)]);
  });

  test("that starts with the Helm value's key is told so", () => {
    expect(() => parse("rules:\n  workloads: []\n")).toThrow(/rules.yaml:1: .*Helm/);
  });

  test("takes a kind with its own group, and with no other", () => {
    expect(managed(rule("{ kinds: [deployments.v1.apps] }"))).toBeDefined();
    expect(() => managed(rule("{ kinds: [deployment.batch] }"))).toThrow("unknown kind");
  });
});
