import type { Canary } from "../core/model/policy.ts";
import { localId, type SourceId } from "../core/model/source.ts";
import { pathOf } from "../core/model/workload.ts";
import { type HaltReport, sourceNamespaceOf } from "../core/pacing/halts.ts";
import { consumerPath, isFinished, type Promotion } from "../core/pacing/promotions.ts";
import { waveNumber } from "../core/pacing/waves.ts";
import { compareText, entryOf, groupBy, unique } from "../util/lists.ts";
import type { PassOutcome, PassReport } from "./result.ts";
import type { Step } from "./steps.ts";

/** A change to one source, with its copies, and how far each workload has got with it. Reports and metrics show these. */
export interface Story {
  source: SourceId;
  /** Those of the source and its copies. */
  namespaces: string[];
  phase: (typeof phases)[number];
  members: Member[];
  halts: HaltReport[];
  /** From 1, which is the canary. Absent where there are no waves. */
  wave?: number;
}

export interface Member extends Step {
  outcome: PassOutcome;
}

export type Told = Pick<PassReport, "outcomes" | "halts" | "promotions" | "canary">;

/** The most urgent first. */
const phases = ["halted", "failing", "stalled", "blocked", "rolling", "waiting", "done"] as const;

/** A story tells only of the outcomes that are given, so it shows a tenant nothing of other namespaces. */
export function storiesOf({ outcomes, halts, promotions, canary }: Told): Story[] {
  const live = promotions.filter((each) => !isFinished(each));
  const keyOf = storyKeys(live);
  const steps = outcomes.flatMap((outcome) => (outcome.steps ?? []).map((step) => ({ ...step, outcome })));
  const members = groupBy(steps, ({ source, outcome: { namespace } }) => keyOf({ source, namespace }));
  const haltsByKey = groupBy(halts, keyOf);
  const proven = provenBy(live, outcomes, keyOf);

  return unique([...haltsByKey.keys(), ...members.keys()])
    .map((key) => {
      const active = members.get(key) ?? [];
      const isActive = new Set(active.map(({ outcome }) => outcome));
      const done = [...(proven.get(key)?.values() ?? [])].filter(({ outcome }) => !isActive.has(outcome));
      return toStory([...active, ...done], haltsByKey.get(key) ?? [], canary);
    })
    .sort(
      (a, b) =>
        phases.indexOf(a.phase) - phases.indexOf(b.phase) ||
        compareText(a.namespaces[0]!, b.namespaces[0]!) ||
        compareText(a.source, b.source),
    );
}

type KeyOf = (use: { source: SourceId; namespace: string }) => string;

/** Copies that are promoted together have one story. Sources that merely share a name have one each. */
function storyKeys(promotions: Promotion[]): KeyOf {
  const linked = new Map<string, string>();
  for (const { source, consumers } of promotions) {
    const copies = consumers.filter(({ standing }) => standing !== "left").map((each) => `${each.namespace}/${source}`);
    const key = copies.map((copy) => linked.get(copy)).find(Boolean) ?? copies[0]!;
    for (const copy of copies) if (!linked.has(copy)) linked.set(copy, key);
  }
  return (use) =>
    linked.get(`${use.namespace}/${localId(use.source)}`) ?? `${sourceNamespaceOf(use)}/${localId(use.source)}`;
}

/** A stamp soon forgets a rollout that went well, and the promotion does not. */
function provenBy(promotions: Promotion[], outcomes: PassOutcome[], keyOf: KeyOf): Map<string, Map<string, Member>> {
  const found = new Map<string, Map<string, Member>>();
  const byPath = new Map(promotions.length > 0 ? outcomes.map((outcome) => [pathOf(outcome), outcome]) : []);
  for (const { source, consumers } of promotions) {
    for (const consumer of consumers.filter(({ standing }) => standing === "proven")) {
      const outcome = byPath.get(consumerPath(consumer));
      if (!outcome) continue;
      const members = entryOf(found, keyOf({ source, namespace: consumer.namespace }), () => new Map<string, Member>());
      members.set(consumerPath(consumer), { source, state: "done", runs: "new", outcome });
    }
  }
  return found;
}

function toStory(members: Member[], halts: HaltReport[], canary: Canary | undefined): Story {
  const uses = [...halts, ...members.map(({ source, outcome: { namespace } }) => ({ source, namespace }))];
  const done = members.filter(({ state }) => state === "done").length;
  return {
    source: localId(uses[0]!.source),
    namespaces: unique(uses.map(sourceNamespaceOf)).sort(compareText),
    phase: halts.length > 0 ? "halted" : phaseOf(members),
    members,
    halts,
    wave: canary && members.length > 1 ? waveNumber(done, members.length, canary) : undefined,
  };
}

function phaseOf(members: Member[]): Story["phase"] {
  const has = (...states: Step["state"][]): boolean => members.some(({ state }) => states.includes(state));
  const waiting = members.filter(({ state }) => state === "waiting").map(({ outcome }) => outcome);
  if (has("failing")) return "failing";
  if (members.some(({ outcome: { cause } }) => cause === "stalled" || cause === "check-unknown")) return "stalled";
  if (has("rolling", "soaking", "rolling-back")) return "rolling";
  if (waiting.some(({ outcome }) => outcome === "blocked")) return "blocked";
  return has("waiting", "stuck") ? "waiting" : "done";
}
