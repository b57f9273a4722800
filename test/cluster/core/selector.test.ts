import fc from "fast-check";
import { expect } from "vitest";
import { formatSelector, parseSelector, selects } from "../../../src/core/model/selector.ts";
import { tolerate } from "../../support/control-plane/api.ts";
import { configMap } from "../../support/objects.ts";
import { patience, runs } from "../../support/property-runs.ts";
import { attempt, slipsIn, soupOf } from "../../support/random-text.ts";
import { test } from "../../support/sandbox.ts";

const keys = ["a", "b", "in", "notin", "x.io/a", "constructor"];
const values = ["", "1", "2", "10", "01", "v", "in", "9223372036854775807", "9223372036854775808"];
const oddWords = ["A_b", "-a", "a.", "-1", "+1", "/a", "X.io/a", "a/b/c", "é", "a".repeat(63), "a".repeat(64)];
const pieces = [..."!=<>(), \t\n", "==", "!=", " in ", " notin ", "a", "1"];

const labelSets = fc.sample(
  fc.dictionary(fc.constantFrom(...keys), fc.constantFrom(...values), { minKeys: 1, noNullPrototype: true }),
  { seed: 1, numRuns: 15 },
);

const wordOf = (usual: string[]) =>
  fc.oneof(
    { arbitrary: fc.constantFrom(...usual), weight: 12 },
    { arbitrary: fc.constantFrom(...oddWords), weight: 1 },
  );
const [key, value] = [wordOf(keys), wordOf(values)];
const set = fc.array(value, { maxLength: 4 }).map((some) => `(${some.join(",")})`);
const requirement = fc.oneof(
  fc.tuple(fc.constantFrom("", "!"), key),
  fc.tuple(key, fc.constantFrom("=", "==", "!=", ">", "<"), value),
  fc.tuple(key, fc.constantFrom(" in", " notin"), set),
);
const wellFormed = fc
  .tuple(fc.array(requirement, { minLength: 1, maxLength: 3 }), fc.constantFrom("", " "))
  .map(([requirements, space]) => requirements.map((words) => words.join(space)).join(`,${space}`));
// Restamp differs on purpose in two cases: it refuses an empty selector, and accepts extra commas at the end of a set.
const texts = fc
  .oneof(wellFormed, slipsIn(wellFormed, pieces), soupOf(pieces))
  .filter((text) => text.trim() !== "" && !/,\s*,\s*\)/.test(text));

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name).sort();

test("a selector is accepted, and selects, exactly as on the API server", { timeout: patience }, async ({ ns }) => {
  const objects = [{}, ...labelSets].map((labels, index) => configMap(`map-${index}`, {}, { labels }));
  await Promise.all(objects.map((object) => ns.apply(object)));
  const askServer = (text: string) =>
    ns.list("ConfigMap", text).then((found) => namesOf(found).filter((name) => name.startsWith("map-")), tolerate(400));

  const answers = { accepted: 0, refused: 0 };
  const property = fc.asyncProperty(texts, async (text) => {
    const selector = attempt(parseSelector, text);
    const ours = selector && namesOf(objects.filter(({ metadata }) => selects(selector, metadata.labels)));
    expect(ours).toEqual(await askServer(text));
    if (selector && formatSelector(selector) !== text) expect(await askServer(formatSelector(selector))).toEqual(ours);
    answers[selector ? "accepted" : "refused"]++;
  });
  await fc.assert(property, runs(400));
  expect(Math.min(answers.accepted, answers.refused)).toBeGreaterThan(runs(100).numRuns);
});

test.for(["a in (,,)", "a in (1,,)", "a notin (1,,,,)"])(
  "%s is sent in a form that the server takes",
  async (text, { ns }) => {
    const objects = ["", "1", "2"].map((a, index) => configMap(`map-${index}`, {}, { labels: { a } }));
    await Promise.all(objects.map((object) => ns.apply(object)));
    const selector = parseSelector(text);
    const selected = objects.filter(({ metadata }) => selects(selector, metadata.labels));
    expect(namesOf(await ns.list("ConfigMap", `a,${formatSelector(selector)}`))).toEqual(namesOf(selected));
  },
);
