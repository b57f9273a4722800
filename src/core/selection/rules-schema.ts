import * as v from "valibot";
import type { AnnotationKeys } from "../model/policy.ts";
import type { RuleLists } from "./central-rules.ts";
import { checkSchema, type WrittenCheck } from "./checks.ts";
import { sourceKeys, workloadKeys } from "./keys.ts";

// The one definition of the rules file. `npm run generate` makes the published JSON Schema from it.

export const mostRules = 1000;

const scalar = v.union([v.string(), v.boolean(), v.number()], "text");

function listOf(description: string): v.GenericSchema<string | string[] | undefined> {
  const list = v.pipe(v.array(v.string("text"), "a list"), v.minLength(1, "a list with at least one entry"));
  return v.optional(v.pipe(v.union([list, v.string()], "a list of names"), v.description(description)));
}

export interface WrittenRule {
  match?: { namespaces?: string | string[]; kinds?: string | string[]; names?: string | string[]; selector?: string };
  annotations: Record<string, string | boolean | number | undefined>;
}

export type WrittenRules = Partial<Record<keyof RuleLists, WrittenRule[]>> & { checks?: WrittenCheck[] };

export const matchFields = {
  namespaces: listOf("RE2 patterns, each of which must match a whole name"),
  kinds: listOf("Kinds, such as Deployment or Secret"),
  names: listOf("RE2 patterns, each of which must match a whole name"),
  selector: v.optional(v.pipe(v.string("a label selector such as tier=web"), v.description("A label selector"))),
};

function rulesFor(annotationKeys: string[], description: string): v.GenericSchema<WrittenRule[] | undefined> {
  const rule = v.strictObject(
    {
      match: v.optional(v.strictObject(matchFields, "a map")),
      annotations: v.strictObject(Object.fromEntries(annotationKeys.map((key) => [key, v.optional(scalar)])), "a map"),
    },
    "a map",
  );
  const list = v.pipe(v.array(rule, "a list"), v.maxLength(mostRules, `at most ${mostRules} rules`));
  return v.optional(v.pipe(list, v.description(description)));
}

export function rulesSchema(keys: AnnotationKeys): v.GenericSchema<WrittenRules> {
  return v.strictObject(
    {
      workloads: rulesFor(workloadKeys(keys), "Annotations for workloads. Later rules win over earlier ones"),
      sources: rulesFor(sourceKeys(keys), "Annotations for ConfigMaps and Secrets. Later rules win over earlier ones"),
      checks: v.optional(v.pipe(v.array(checkSchema, "a list"), v.description("Health checks, for restamp.io/checks"))),
    },
    "a map",
  );
}
