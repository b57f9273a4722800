import { ParseError } from "../../util/errors.ts";
import { templateOf, toWorkload } from "../kinds/workload.ts";
import { settingKeys } from "../model/names.ts";
import { type CentralAnnotations, type KubeObject, type Strings, withDefined, without } from "../model/objects.ts";
import type { SelectionPolicy } from "../model/policy.ts";
import type { Reference } from "../model/source.ts";
import { strategyNamed } from "../model/strategy.ts";
import type { Kind, Workload } from "../model/workload.ts";
import type { Annotated } from "./annotations.ts";
import { sourceKeys, workloadKeys, writtenKeys } from "./keys.ts";
import { findIdleSettings, findMistakes, looksLikeOurs } from "./mistakes.ts";
import { referencesOf } from "./references.ts";
import { type ReloadPlan, reloadPlanOf } from "./reload-plan.ts";
import { readRules, type Rules } from "./rules.ts";
import { readSettings, type Settings } from "./settings.ts";

/** What a workload's annotations ask for. */
interface ParsedAnnotations {
  rules: Rules;
  settings: Settings;
  /** Why they are invalid. The text names the annotation. */
  invalid?: string;
  /** The annotations that it has from central rules. */
  central?: CentralAnnotations;
}

/** A workload that opted in, or tried to. */
export interface ManagedWorkload extends Workload, ParsedAnnotations {
  references: Reference[];
  /** Set when it asks to be reloaded in place. */
  reload?: ReloadPlan;
  /** Its pod template is in the object that its `workloadRef` names. */
  borrowsTemplate?: boolean;
  /** Set on one that no pass looks after, which only a report reads: why that is. */
  unmanaged?: string;
}

export interface ParseResult {
  /** Absent when the workload did not opt in. */
  managed?: ManagedWorkload;
  warnings: string[];
}

export type WorkloadParser = (kind: Kind, object: KubeObject) => ParseResult;

/** A loop keeps one parser for hours, in which tenants may write any number of annotations. */
const mostRemembered = 10_000;

/** The parser reads each distinct set of annotations once, and the workloads that have it share the result. */
export function workloadParser(policy: SelectionPolicy): WorkloadParser {
  const known = new Map<string, { parsed?: ParsedAnnotations; warnings: string[] }>();
  const real = new Set([...workloadKeys(policy.keys), ...sourceKeys(policy.keys)]);
  const relevant = (map: Strings | undefined): Strings =>
    Object.fromEntries(
      Object.entries(map ?? {}).filter(([key]) => real.has(key) || (looksLikeOurs(key) && !writtenKeys.includes(key))),
    );

  return (kind, object) => {
    if (kind.isLeftAlone?.(object)) return { warnings: [] };
    const { name, namespace = "", annotations, labels } = object.metadata;
    const template = templateOf(kind, object);
    const written = { metadata: relevant(annotations), template: relevant(template.metadata?.annotations) };
    const fromRules = policy.central?.forWorkload({ kind: kind.name, namespace, name, labels }, kind.runsToCompletion);
    const places: Annotated = {
      central: fromRules && notOverridden(fromRules, written),
      namespace: policy.wave ? namespace : undefined,
      ...written,
    };
    const ourLabels = relevant(labels);
    const signature = JSON.stringify([kind.name, places, ourLabels]);
    if (!known.has(signature)) {
      if (known.size >= mostRemembered) known.clear();
      const forKind = kind.runsToCompletion ? { ...policy, autoReloadAll: false, wave: false } : policy;
      const parsed = parseAnnotations(places, ourLabels, forKind);
      const idle = parsed ? [] : findIdleSettings(places, policy);
      known.set(signature, { parsed, warnings: [...findMistakes(places, ourLabels, policy), ...idle] });
    }

    const { parsed, warnings } = known.get(signature)!;
    if (!parsed) return { warnings };
    const { rules, settings, invalid, central } = parsed;
    const references = referencesOf(template.spec, { unmounted: !policy.offline && !kind.runsToCompletion });
    const reloads = !kind.runsToCompletion && strategyNamed(policy.strategies, settings.strategy ?? "").inPlace;
    const reload = reloads ? reloadPlanOf(template.spec, settings) : undefined;
    const managed: ManagedWorkload = Object.assign(toWorkload(kind, object), { references, rules, settings });
    return { managed: withDefined(managed, { invalid, central, reload }), warnings };
  };
}

function notOverridden({ annotations, origins }: CentralAnnotations, written: Annotated): CentralAnnotations {
  const isOwn = (key: string): boolean => Object.hasOwn(written.metadata, key) || Object.hasOwn(written.template, key);
  return { annotations: without(annotations, isOwn), origins: without(origins, isOwn) };
}

function parseAnnotations(places: Annotated, labels: Strings, policy: SelectionPolicy): ParsedAnnotations | undefined {
  const { central } = places;
  try {
    const rules = readRules(places, labels, policy);
    if (rules.all.length === 0) return undefined;
    const settings = readSettings(places, policy);
    if (settings.strategy === "http" && !settings.reloadUrl)
      throw new ParseError(`the strategy http needs ${settingKeys.reloadUrl}`);
    return { rules, settings, central };
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    return { rules: { all: [], excluded: new Set() }, settings: {}, invalid: error.message, central };
  }
}

/** A workload that no pass looks after, for a report. */
export function unmanagedWorkload(kind: Kind, object: KubeObject, why: string): ManagedWorkload {
  const references = referencesOf(templateOf(kind, object).spec);
  return {
    ...toWorkload(kind, object),
    references,
    rules: { all: [], excluded: new Set() },
    settings: {},
    unmanaged: why,
  };
}
