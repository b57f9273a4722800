import { second } from "../../util/duration.ts";
import type { Check, Reading } from "./check.ts";
import type { Inspection } from "./inspection.ts";
import type { CentralAnnotations, Strings } from "./objects.ts";
import type { Selector } from "./selector.ts";
import type { Source, SourceId, SourceKind } from "./source.ts";
import type { StrategyTraits } from "./strategy.ts";
import type { Window } from "./window.ts";
import type { Kind } from "./workload.ts";

/** The annotations that mean something for one kind of source. */
export interface SourceKindKeys {
  auto: string;
  named: string;
  exclude: string;
  /** Absent where the kind cannot be chosen by label. */
  byLabel?: string;
}

/** Reloader's annotation keys, which its flags can rename. */
export interface AnnotationKeys {
  auto: string;
  search: string;
  match: string;
  ignore: string;
  pausePeriod: string;
  perKind: Record<SourceKind, SourceKindKeys>;
}

/** What decides which sources a workload depends on, on a cluster and in files alike. */
export interface SelectionPolicy {
  kinds: readonly Kind[];
  strategies: readonly StrategyTraits[];
  keys: AnnotationKeys;
  autoReloadAll: boolean;
  /** The kinds of source that are in scope. */
  sourceKinds: readonly SourceKind[];
  sourceSelector?: Selector;
  /** The strategies that may reload in place. */
  allowReload?: readonly string[];
  /** Run Jobs and CronJobs when their config changes, unless they say otherwise. */
  rerunJobs?: boolean;
  /** Read Wave's annotations too. */
  wave?: boolean;
  central?: CentralRules;
  /** Annotations that count as content on a source that a name or label rule picks. */
  contentAnnotations?: readonly string[];
  /** A hash of the flags above, by which a stamp shows that another install wrote it. */
  id?: string;
  /** A hash of the flags that narrow the namespaces, and with them what `*` stands for. */
  scopeId?: string;
  /** Set for `diff` and `stamp`, which judge files and have no pods to look at. */
  offline?: boolean;
}

/** An object, as far as a central rule can match it. */
export interface RuleTarget {
  kind: string;
  namespace: string;
  name: string;
  labels?: Strings;
}

/** The rules of `--config`. */
export interface CentralRules {
  text: string;
  /** What is valid in the file, and unlikely to do what was meant. */
  warnings: string[];
  /** Changes when their meaning does. */
  id: string;
  checks: readonly Check[];
  forWorkload(target: RuleTarget, runsToCompletion?: boolean): CentralAnnotations;
  forSource(target: RuleTarget): CentralAnnotations;
  /** Where the rules are that match none of these objects. */
  unmatched(list: "workloads" | "sources", targets: RuleTarget[]): string[];
}

export interface VerdictPolicy {
  reloadOnCreate: boolean;
  reloadOnDelete: boolean;
  trustPodAge: boolean;
  firstSightWindow: number;
  rolloutTimeout: number;
  /** How many of a source's consumers restart first. Absent when all go at once. */
  canary?: Canary;
  /** How long a restarted workload must stay healthy. */
  soak: number;
  /** The name of the strategy for workloads that choose none. */
  strategy: string;
  /** Under `--git-repo` or `--webhook-url`: the strategy that replaces the direct restart. */
  delegate?: StrategyTraits;
}

export type Canary = { count: number } | { percent: number };

export interface PacingPolicy {
  maxRollouts: number;
  maxRolloutsPerNamespace: number;
  haltOnFailure: boolean;
  settle: number;
  cooldown: number;
  window?: Window;
}

export interface PinPolicy {
  pin: boolean;
  /** The install may copy the Secrets that ask for it. */
  pinSecrets: boolean;
  rollbackOnFailure: boolean;
}

/** The operator's choices. Durations are in milliseconds. */
export type Policy = SelectionPolicy & VerdictPolicy & PacingPolicy & PinPolicy;

/** All that a decision knows beside the snapshot. */
export interface DecisionContext {
  policy: Policy;
  /** By the API server's clock. */
  now: number;
  /** Since when Restamp has made passes on this cluster with its present rules, if it has. */
  installedAt?: number;
  /** When the last pass over the whole scope began. */
  lastPassAt?: number;
  /** Restamp's own key, under which the digests of Secrets are made. */
  key?: Key;
  /** Why it is not at hand, where the install may have one. Digests under that key can then not be compared. */
  keyError?: string;
  /** Since when it has had that key. */
  keySince?: number;
  /** When the last pass over the whole scope began that had the key before it. */
  earlierKeyUsedAt?: number;
  /** The state namespace. Stamps name it as their keeper, unless the pass is a guest. */
  install?: string;
  /** A pass from a shell that found no install and was given none, so it holds no install's Lease. */
  isGuest?: boolean;
  /** The sources that are halted somewhere, each by the id that it has in its own namespace. */
  halted?: ReadonlySet<SourceId>;
  /** When a person last lifted a halt that a workload had set, by that workload's path. */
  resumedAt?: ReadonlyMap<string, number>;
  /** What parsing has shown of the sources that `needsOf` asked for. */
  inspections?: ReadonlyMap<Source, Inspection>;
  /** The state's copies of stamps that others may erase, by workload UID. */
  copiedStamps?: ReadonlyMap<string, string>;
  /** The latest reading of each health check. Absent where none will be taken, as in a dry run. */
  readings?: ReadonlyMap<string, Reading>;
}

export interface Key {
  bytes: Uint8Array;
  /** Tells it from other keys, and nothing else about it. */
  id: string;
}

/** Long enough for a crash after 12 seconds to be seen twice. */
export const defaultSoak = 30 * second;

/** With canary and soak both off, a rollout is over as soon as its controller says so. */
export function provesRollouts({ canary, soak }: Pick<VerdictPolicy, "canary" | "soak">): boolean {
  return canary !== undefined || soak > 0;
}
