import fc from "fast-check";
import type { WorkloadKind } from "../support/objects.ts";

// Few sources, keys and values, so that histories collide with themselves: config returns, and passes see it twice.

export const sourceIds = ["ConfigMap/app", "Secret/login", "ConfigMap/extra"] as const;
export type SourceId = (typeof sourceIds)[number];

/** How a pod takes a source: whole or the key `a` alone, and `?` if it can do without. */
export type Use = "none" | "all" | "all?" | "a" | "a?";

export const ruleSets = {
  auto: { "reloader.stakater.com/auto": "true" },
  named: { "configmap.reloader.stakater.com/reload": "app,ext.*", "secret.reloader.stakater.com/reload": "login" },
  label: { "reloader.stakater.com/search-by-label": "plugin=yes" },
  negated: { "reloader.stakater.com/search-by-label": "!plugin" },
  both: { "reloader.stakater.com/auto": "true", "reloader.stakater.com/search-by-label": "plugin=yes" },
  except: { "reloader.stakater.com/auto": "true", "configmaps.exclude.reloader.stakater.com/reload": "extra" },
};

export interface Wiring {
  rules: keyof typeof ruleSets;
  /** In the order of `sourceIds`. */
  uses: Use[];
}

export interface Blueprint extends Wiring {
  kind: WorkloadKind;
  replicas: number;
  /** A Deployment's strategy is `Recreate`, and a StatefulSet is frozen by a partition in place of `OnDelete`. */
  variant: boolean;
}

/** `argo` and `flux` use server-side apply, and `person` patches. */
export type Manager = "argo" | "flux" | "person";

export interface Edit {
  source: SourceId;
  key: string;
  /** `null` removes the key, and `crash` makes the pods that read it crash. */
  value: string | null;
  by: Manager;
}

export type Step =
  | ({ do: "edit" } & Edit)
  | { do: "mark"; source: SourceId; mark: "plugin" | "chart" | "ignore"; by: Manager }
  | { do: "delete" | "recreate"; source: SourceId }
  | { do: "deploy"; workload: number; by: Manager; wiring?: Wiring; config?: Edit; configFirst: boolean; gap: number }
  | { do: "undo" | "wipe" | "hold" | "freeze"; workload: number }
  | { do: "scale"; workload: number; replicas: number }
  | { do: "delete pod"; workload: number; pod: number }
  | { do: "wait"; ms: number }
  | { do: "hold starts" | "lag" | "creep" | "pass" }
  | { do: "begin pass"; requests: number }
  | { do: "resume pass"; requests: number; then: "stall" | "fail a request" | "die" };

export interface History {
  flags: string[];
  hasKey: boolean;
  /** The sources that exist at the start. */
  sources: SourceId[];
  workloads: Blueprint[];
  /** Whether a pass stamps the workloads before the first step. */
  adopted: boolean;
  /** Each with the milliseconds that go by before it. */
  steps: [number, Step][];
}

/** The first choice is the one that a failure shrinks to. Repeat a choice to make it likelier. */
export const pick = <const T>(...choices: T[]) => fc.noBias(fc.nat(choices.length - 1)).map((index) => choices[index]!);
const sometimes = <T>(arbitrary: fc.Arbitrary<T>, freq: number) =>
  fc.tuple(fc.noBias(fc.nat(freq - 1)), arbitrary).map(([draw, value]) => (draw === freq - 1 ? value : undefined));
export const record = <T>(fields: { [K in keyof T]: fc.Arbitrary<T[K]> }) =>
  fc.record(fields, { noNullPrototype: true });

const source = pick(sourceIds[0], ...sourceIds);
const workload = pick(0, 0, 1, 2);
const by = pick("argo", "argo", "argo", "flux", "person");
const edit = { source, key: pick("a", "a", "b"), value: pick("2", "2", "1", "1", "3", "3", null, null, "crash"), by };
const use = pick("none", "all", "all", "all?", "a", "a?");
const wiring = {
  rules: pick("auto", "auto", "auto", "named", "label", "negated", "both", "except"),
  uses: fc.tuple(pick("all", "all", "all?", "a", "a?"), use, use),
};

const requests = fc.noBias(fc.nat(14));
const deploy = {
  workload,
  by,
  wiring: sometimes(record(wiring), 5),
  config: fc.option(record(edit), { nil: undefined, freq: 4 }),
  configFirst: pick(true, true, false),
  gap: pick(0, 0, 1000),
};

/** The weight of each step, and its fields. */
const stepKinds: Record<Step["do"], [number, object?]> = {
  pass: [16],
  edit: [12, edit],
  mark: [6, { source, mark: pick("chart", "plugin", "plugin", "ignore"), by }],
  recreate: [3, { source }],
  delete: [2, { source }],
  deploy: [8, deploy],
  undo: [3, { workload }],
  wipe: [2, { workload }],
  hold: [2, { workload }],
  freeze: [2, { workload }],
  scale: [2, { workload, replicas: pick(1, 0, 2, 3) }],
  "delete pod": [4, { workload, pod: fc.nat(2) }],
  wait: [2, { ms: pick(5000, 70_000, 660_000, 7_200_000) }],
  "hold starts": [2],
  lag: [2],
  creep: [2],
  "begin pass": [4, { requests }],
  "resume pass": [4, { requests, then: pick("stall", "stall", "fail a request", "die") }],
};

/** A history that dwells on a few steps reaches corners that one with a little of everything does not. */
const themes: Step["do"][][] = [
  Object.keys(stepKinds) as Step["do"][],
  ["pass", "edit", "deploy", "lag", "creep", "hold starts", "scale", "delete pod"],
  ["pass", "edit", "deploy", "undo", "wipe", "freeze", "delete pod"],
  ["pass", "edit", "undo", "wipe", "hold", "lag", "scale"],
  ["pass", "edit", "hold", "freeze", "delete pod", "wait", "delete"],
  ["pass", "edit", "mark", "recreate", "delete", "delete pod", "hold"],
  ["edit", "begin pass", "resume pass", "delete pod", "recreate", "undo"],
];

function stepsOf(theme: Step["do"][]): fc.Arbitrary<Step> {
  const weighted = theme.map((name) => {
    const [weight, fields] = stepKinds[name];
    return { weight, arbitrary: record<any>({ do: fc.constant(name), ...fields }) };
  });
  return fc.oneof(...weighted);
}

export function histories(mostSteps: number): fc.Arbitrary<History> {
  const blueprint = record<Blueprint>({
    kind: pick("Deployment", "Deployment", "StatefulSet", "DaemonSet"),
    replicas: pick(1, 2, 2),
    variant: pick(false, false, true),
    ...wiring,
  });
  const sequence = (theme: Step["do"][]) =>
    fc.array(fc.tuple(pick(0, 0, 1000, 1000), stepsOf(theme)), { minLength: 1, maxLength: mostSteps, size: "max" });
  const flags = [pick([], [], ["--max-rollouts=1"]), pick(["--settle=0s"], ["--settle=0s"], ["--settle=1s"])];
  return record<History>({
    flags: fc.tuple(...flags).map((groups) => groups.flat()),
    hasKey: pick(true, true, false),
    sources: pick([...sourceIds], [...sourceIds], sourceIds.slice(0, 2), sourceIds.slice(0, 1)),
    workloads: fc.oneof(fc.tuple(blueprint), fc.array(blueprint, { minLength: 1, maxLength: 3 })),
    adopted: pick(true, true, true, false),
    steps: fc.oneof(...themes.map(sequence)),
  });
}
