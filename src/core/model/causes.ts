import { formatDuration } from "../../util/duration.ts";
import { quoteWhole } from "../../util/errors.ts";
import { unique } from "../../util/lists.ts";
import { abridged, counted, isoTime, printable } from "../../util/text.ts";
import { type Change, describeChanges, describeKeys } from "./change.ts";
import { allowEmptyKey, keySecretName, settingKeys, stampKey, validateKey } from "./names.ts";
import { own } from "./objects.ts";
import type { Failing, Outcome, OutcomeName, RolloutFailure } from "./outcome.ts";
import type { SourceId } from "./source.ts";
import type { Kind } from "./workload.ts";

// A pass carries causes as data. This file is the one place where they become sentences.

/** The parts of a verdict that sentences quote. */
interface Phrases {
  /** Such as `ConfigMap/app changed`. */
  changes: string;
  /** Such as `ConfigMap/app, Secret/db`. */
  sources: string;
  /** Such as `2 pods`. */
  pods: string;
}

type Table = Record<string, (data: never, phrases: Phrases) => string>;
type UnionOf<T extends Table> = {
  [Type in keyof T]: { type: Type } & (Parameters<T[Type]> extends [infer Data, ...unknown[]] ? Data : unknown);
}[keyof T];

type Failed = { error: string };

interface Halted {
  source: SourceId;
  keys?: string[];
  /** The failed workloads in the same namespace. */
  failed: string[];
  how: string;
  /** A person set it with `restamp rollback`. */
  isByHand?: boolean;
  /** For a halt that only covers copies any more: when it ends by itself. */
  until?: number;
  /** The commands that lift the halt, and that let this one workload past it. */
  resume: string;
  approve?: string;
}

/** Why a restart waits. Each follows what changed: `ConfigMap/app changed; on hold until…`. */
const delays = {
  frozen: ({ reason, until }: { reason: string; until?: number }) =>
    `frozen until ${until === undefined ? "restamp unfreeze" : isoTime(until)}: ${quoteWhole(printable(reason))}`,
  hold: () => `on hold until ${settingKeys.hold} is removed, or restamp approve lets this change through`,
  halted: ({ source, keys, failed, how, isByHand, until, resume, approve }: Halted) =>
    isByHand
      ? `halted until ${describeKeys({ id: source, keys })} is corrected: ${how}. To go on regardless: ${resume}`
      : `halted until ${source} is corrected${until === undefined ? "" : `, or until ${isoTime(until)}`}: with this version of ${describeKeys({ id: source, keys })} the rollout of ` +
        `${failed.length > 0 ? abridged(failed) : "workloads in other namespaces"} failed: ${how}. ` +
        (approve ? `If that needs this workload to go first, run ${approve}, and give it ${settingKeys.after}. ` : "") +
        `To go on regardless: ${resume}`,
  blank: ({ source, keys }: { source: SourceId; keys: string[] }) =>
    `${describeKeys({ id: source, keys })} has been emptied. Restore it or, to restart regardless, annotate it with ${allowEmptyKey}: "true"`,
  malformed: describeFlaw,
  incomplete: ({ why }: { why: string }) => `waiting until Restamp can read ${why}`,
  canary: (ahead: Ahead) => `waiting for ${describeAhead(ahead) || "the canary"} to prove it`,
  stalled: (ahead: Ahead & { approve: string }) =>
    `waiting for ${describeAhead(ahead)}, whose new pods have given no verdict for long. To let this one go regardless: ${ahead.approve}`,
  stage: (ahead: Ahead & { stage: number }) => `waiting for stage ${ahead.stage} to prove it: ${describeAhead(ahead)}`,
  proving: () => "it first has to finish proving its last change, for which others wait",
  settling: ({ period }: { period: number }) => `waiting for ${formatDuration(period)} of quiet`,
  "pause-period": ({ until }: { until: number }) => `its pause-period ends at ${isoTime(until)}`,
  cooldown: ({ period, until }: { period: number; until: number }) =>
    `its cooldown of ${formatDuration(period)} ends at ${isoTime(until)}`,
  flapping: ({ restarts, span, until }: { restarts: number; span: number; until: number }) =>
    `flapping: after ${restarts} restarts in ${formatDuration(span)} it backs off until ${isoTime(until)}`,
  window: ({ until }: { until: number }) => `its window next opens at ${isoTime(until)}`,
  after: ({ workloads }: { workloads: string[] }) => `waiting for ${abridged(workloads)} to finish restarting`,
  budget: ({ limit, perNamespace }: { limit: number; perNamespace: boolean }) =>
    `queued behind --max-rollouts${perNamespace ? "-per-namespace" : ""} ${limit}`,
  owner: ({ owner }: { owner: string }) => `its pods get it through the restart of ${owner}, which owns it`,
  suspended: ({ why }: { why: string }) => why,
  "run-going": ({ jobs }: { jobs: string[] }) => `its concurrencyPolicy waits for ${abridged(jobs)} to finish`,
  checking: ({ checks }: { checks: string[] }) =>
    `waiting for a reading of ${abridged(checks)} from before the restart`,
  "deploy-starting": () => "a deploy is about to start new pods",
  "out-of-focus": () => "left to another pass",
  "awaiting-sync": ({ committedAt }: { committedAt: number }) => `the commit of ${isoTime(committedAt)} awaits a sync`,
  "not-synced": ({ committedAt, timeout }: { committedAt: number; timeout: number }) =>
    `the commit of ${isoTime(committedAt)} has not reached the cluster in ${formatDuration(timeout)}`,
} satisfies Table;

/** What is wrong with a value. It never quotes the value. */
export interface Flaw {
  source: SourceId;
  key: string;
  what: string;
  /** When it will be right without any change. */
  until?: number;
}

export function describeFlaw({ source, key, what }: Flaw): string {
  return `key ${key} of ${source} ${what}. Correct it or, to restart regardless, annotate the source with ${validateKey}: "false"`;
}

export function describeUnchecked({ source, key, why }: { source: SourceId; key: string; why: string }): string {
  return `key ${key} of ${source} was not validated, because ${why}`;
}

/** The workloads that a restart waits for. Those in other namespaces are only counted. */
export interface Ahead {
  ahead: string[];
  elsewhere: number;
}

function describeAhead({ ahead, elsewhere }: Ahead): string {
  return abridged([...ahead, ...(elsewhere > 0 ? [`${counted(elsewhere, "workload")} in other namespaces`] : [])]);
}

function describeUnseen({ namespaces }: { namespaces: string[] }): string {
  const which = namespaces.includes("*") ? "every namespace" : abridged(namespaces);
  return `this pass cannot see ${which}, so changes to the sources there are not known`;
}

const failures: Record<RolloutFailure, string> = {
  deadline: "the rollout passed its progress deadline",
  "crash-loop": "its new pods crash-loop",
  reported: "a person rolled it back",
  check: "a health check failed",
};

export function describeFailure({ failure, detail }: { failure: RolloutFailure; detail?: string }): string {
  if (!detail) return failures[failure];
  return failure === "crash-loop" || failure === "reported" ? `${failures[failure]} (${detail})` : detail;
}

/** Why a rollout is not moving. Each follows whether the pods have the new config. */
const stalls = {
  held: ({ why }: { why: string }) => why,
  reverted: ({ by }: { by?: string }) =>
    `its pod template was put back${by ? ` by ${by}. To replace the pods without it, set ${settingKeys.strategy}: evict` : ""}`,
  "pinned-back": ({ command }: { command: string }) =>
    `its revision was put back, and with it the config of that time. To take the present config: ${command}`,
  "not-restarted": () =>
    `its controller finished the rollout without restarting their containers. Delete those pods, and set ${settingKeys.strategy}: env-vars`,
  "rollout-failed": describeFailure,
  "not-reloaded": ({ why }: { why: string }) => `${why}, and ${settingKeys.reloadFallback} rules out a restart`,
  unplaced: ({ why }: { why: string }) => `its new pods cannot start (${why}), which is not the config's fault`,
  "stuck-pod": ({ namespace, pod }: { namespace: string; pod: string }) =>
    `its controller replaces no pod while ${pod} is not ready. To free it: kubectl -n ${namespace} delete pod ${pod}`,
  cached: ({ nodes, command }: { nodes: string[]; command?: string }) =>
    `the kubelet on ${abridged(nodes)} keeps the replaced immutable source for as long as any pod there uses it. ` +
    `Give the source a new name, or stop all of those pods at the same time${command ? `: ${command}` : ""}`,
  "check-unknown": ({ why }: { why: string }) => `its soak cannot end, because ${why}`,
  "rollout-timed-out": ({ timeout }: { timeout: number }) =>
    `the rollout has not finished in ${formatDuration(timeout)}`,
} satisfies Table;

/** Whole sentences. */
const results = {
  unchanged: () => "nothing changed",
  unseen: describeUnseen,
  "other-install": () =>
    "its stamp was written with other selection flags, and is left as it is. If two installs look after it, give " +
    "them the same flags or separate scopes",
  "new-object": (_: unknown, { changes }) => `${changes}, but it was created or restored since, so it is not run`,
  "already-ran": (_: unknown, { changes }) => `${changes}, and it has run since`,
  "next-run": (_: unknown, { changes }) => `${changes}, and its next run reads the new config`,
  "not-rerun": ({ owner }: { owner?: string }, { changes }) =>
    `${changes}, and it ran with the old config. ` +
    (owner
      ? `It belongs to ${owner}, so it is never run again`
      : `To run it again on a change, set ${settingKeys.rerun}: "true"`),
  "rolled-back": ({ versions, how }: { versions: string[]; how: string }, { sources }) =>
    `rolled back to ${abridged(versions)}, because ${how}. The halt stays until ${sources} itself is corrected`,
  unpinned: ({ error }: Failed) => `its new pods get the live sources: ${error}`,
  "pin-failed": ({ error }: Failed, { changes }) => `${changes}, but its pins cannot be moved: ${error}`,
  "admission-rolls": () => "stamped, which rolls it: an admission webhook changes its pod template on every update",
  rolling: () => "its pods are being replaced",
  reloading: () => "its pods are being reloaded",
  reloaded: ({ by }: { by: "signal" | "answer" | "checks" }, { changes }) =>
    by === "signal"
      ? `${changes}, and every pod has the new files and was sent its signal. No check shows whether it took them`
      : `${changes}, and every pod has reloaded the new files${by === "checks" ? " and passed its checks" : ""}`,
  soaking: ({ period }: { period: number }) => `its new pods must stay healthy for ${formatDuration(period)}`,
  "not-opted-in": ({ why }: { why: string }) => `${why}, so it gets no stamp`,
  "first-sight": ({ hadStamp }: { hadStamp: boolean }) =>
    hadStamp ? "it depends on new sources or keys" : "first sight: stamped without a restart",
  suspected: ({ cached }: { cached?: Parameters<typeof stalls.cached>[0] }, { pods, sources }) =>
    cached
      ? `suspected: its pods may still have the old ${sources}. If that was immutable, ${stalls.cached(cached)}`
      : `suspected: ${pods} started before the last write to ${sources}`,
  changed: ({ heldBy }: { heldBy?: string }, { changes }) =>
    heldBy ? `${changes}; old pods stay, because ${heldBy}` : changes,
  resumed: (_: unknown, { changes }) => `${changes}, and an earlier pass left the restart unfinished`,
  "pods-current": ({ hasPods }: { hasPods: boolean }, { changes }) =>
    `${changes}, and ${hasPods ? "its pods already have it" : "it has no pods"}`,
  undone: () => "it was already restarted for this config",
  follows: () => "its sources differ in no way that calls for a restart",
  "no-longer-owed": () => "no pod needs the restart that was deferred",
  recovered: () => "its stamp was restored from a copy",
  synced: (_: unknown, { sources }) => `the commit for ${sources} has arrived`,
  "stray-token": (_: unknown, { sources }) =>
    `a commit for other config has arrived${sources ? `, so its pods may have another version of ${sources}` : ""}`,
  interrupted: ({ why }: { why?: string }) => `left to the next pass${why ? `: ${why}` : ""}`,

  annotation: ({ error }: Failed) => error,
  "after-cycle": ({ through }: { through: string }) =>
    `${settingKeys.after}: ${through} leads back to this workload, which makes a cycle`,
  "newer-stamp": ({ version }: { version: number }) =>
    `${stampKey} has format version ${version}, which takes a newer Restamp`,
  "no-key": ({ secrets, error, hasChanges }: Failed & { secrets: SourceId[]; hasChanges: boolean }, { changes }) =>
    `${hasChanges ? `${changes}; ` : ""}${abridged(secrets)} cannot be compared without Restamp's key: ${error}`,
  "other-lock": ({ install }: { install: string }) =>
    `the install in ${install} looks after it, and this pass does not hold that install's Lease. Give --state-namespace ${install}`,
  "missing-source": ({ missing }: { missing: string[] }) =>
    `its pods require ${abridged(missing)}, which ${missing.length === 1 ? "is" : "are"} missing`,
  "no-rights": ({ error }: Failed) => `it is not run for changes until it can be stamped: ${error}`,

  read: ({ error }: Failed) => error,
  "pods-unknown": ({ strategy, kind }: { strategy: string; kind: Kind }, { changes }) =>
    `${changes}, but the strategy ${strategy} ` +
    (kind.revisions ? "needs the right to list its pods and revisions" : `cannot find a ${kind.name}'s pods`),
  write: ({ error }: Failed) => error,
  "token-dropped": ({ kind }: { kind: Kind }) =>
    `the API server dropped the token from ${kind.templatePath.join(".")}; try another ${settingKeys.strategy}`,
  conflict: ({ attempts }: { attempts: number }) => `it changed under this pass ${attempts} times in a row`,
  git: ({ error, forRestart }: Failed & { forRestart: boolean }, { changes }) =>
    forRestart ? `${changes}, but ${error}` : error,
  webhook: ({ error }: Failed, { changes }) => `${changes}, but the webhook failed: ${error}`,
  internal: ({ error }: Failed) => `it could not be judged: ${error}`,
} satisfies Table;

/** What is added to a reason. */
const notes = {
  failing: ({ sources, how, isToldHow }: Failing & { isToldHow: boolean }) =>
    `it is failing on ${abridged(sources.map(describeKeys))}${isToldHow ? "" : `: ${how}`}`,
  "undo-keeps-source": ({ sources }: { sources: SourceId[] }) =>
    `a rollback does not restore ${abridged(sources)}, so every new pod or restarted container still reads the new value`,
  "instead-of-reload": ({ why }: { why: string }) => `it is not reloaded, because ${why}`,
  "check-holds": ({ why }: { why: string }) => why,
  "failed-before": ({ checks }: { checks: string[] }) =>
    `${abridged(checks)} failed before the restart too, and is left out of its checks`,
  "not-validated": describeUnchecked,
  "unseen-too": describeUnseen,
  expiring: ({ expiresAt }: { expiresAt: number }) =>
    `the certificate that its pods have is valid only until ${isoTime(expiresAt)}`,
  "read-anyway": ({ pods }: { pods: string[] }) =>
    `${abridged(pods)} started or restarted after the change, and read this version all the same`,
  "one-object": () => `without the Secret ${keySecretName}, this halt does not cover copies in other namespaces`,
  unpinned: ({ error }: Failed) => `its new pods get the live sources: ${error}`,
  "was-rolled-back": () => "it was rolled back, and runs the last good version",
  "not-rolled-back": ({ why }: { why: string }) => `it is not rolled back, because ${why}`,
  "replacing-pod": ({ pod }: { pod: string }) => `its pod ${pod} is being replaced by one that can start`,
  "may-be-cached": () => "the source was immutable, so a kubelet may give the new pods its old copy",
  pushed: ({ commit, branch }: { commit?: string; branch?: string }) =>
    commit ? `pushed ${commit.slice(0, 12)}${branch ? ` to ${branch}` : ""}` : "the repository already has its token",
  "commit-will-roll": ({ committedAt }: { committedAt: number }) =>
    `the commit of ${isoTime(committedAt)} will still roll it once`,
  "patched-instead": ({ error }: Failed) => `patched directly, because ${error}`,
  "would-patch": ({ error }: Failed) => `--git-fallback would apply: ${error}`,
  "disruption-budget": ({ pod }: { pod: string }) => `a PodDisruptionBudget does not allow evicting ${pod} yet`,
} satisfies Table;

/** These causes are counted under a broader one in metrics. */
const labels = {
  resumed: "changed",
  proving: "canary",
  "after-cycle": "annotation",
  "pods-unknown": "read",
  "token-dropped": "write",
} as const;

export type Delay = UnionOf<typeof delays>;
export type Stall = UnionOf<typeof stalls>;
export type Cause = Delay | Stall | UnionOf<typeof results>;
export type Note = UnionOf<typeof notes>;
export type CauseLabel = Exclude<Cause["type"], keyof typeof labels>;

/** An outcome and its grounds. */
export interface VerdictData {
  outcome: OutcomeName;
  cause: Cause;
  /** The sources that it is about. */
  changed: SourceId[];
  /** How they changed, where this pass found that out. */
  changes?: Change[];
  /** How many pods run old config, where pods can be read. */
  stalePods?: number;
  /** Since when pods have run old config, if they do. */
  since?: number;
  /** A renewed certificate is kept from its pods, and theirs expires then. */
  expiresAt?: number;
  notes?: Note[];
  runs?: Outcome["runs"];
  /** Its pods fail on a halted version that Restamp did not give them. */
  failing?: Failing;
  /** For a commit that has arrived: how the rollout that it started stands. */
  afterwards?: VerdictData;
}

const admissionWouldRoll = "stamping it would roll it, since an admission webhook changes its pod template";

export function labelOf({ type }: Cause): CauseLabel {
  return own(labels, type) ?? (type as CauseLabel);
}

function phrasesOf({ changed, changes, stalePods }: VerdictData): Phrases {
  const sources = abridged(changed);
  return {
    sources,
    changes: changes?.length ? describeChanges(changes) : `${sources} changed`,
    pods: stalePods === undefined ? "pods" : counted(stalePods, "pod"),
  };
}

/** These notes repeat what the story of a change says for all its workloads. */
const toldByStory: Note["type"][] = ["failing", "was-rolled-back"];

/** The cause and the notes by themselves, for a row under a heading that says what changed. */
export function groundsOf(verdict: VerdictData): { why: string; notes: string[] } {
  const phrases = phrasesOf(verdict);
  const say = (table: Table, data: Cause | Note): string => table[data.type]!(data as never, phrases);
  const { cause, notes: all = [] } = verdict;
  return {
    why: say([delays, stalls].find((table) => cause.type in table) ?? results, cause),
    notes: all.filter(({ type }) => !toldByStory.includes(type)).map((note) => say(notes, note)),
  };
}

export function reasonOf(verdict: VerdictData): string {
  const { outcome, cause, changed, afterwards } = verdict;
  const phrases = phrasesOf(verdict);
  const say = (table: Table, data: Cause | Note): string => table[data.type]!(data as never, phrases);

  const podState =
    outcome === "stale" ? `${phrases.pods} still on the old ${phrases.sources}:` : "it has the new config, but";
  const sentence =
    cause.type in delays
      ? `${changed.length > 0 ? phrases.changes : admissionWouldRoll}; ${say(delays, cause)}`
      : cause.type in stalls
        ? `${podState} ${say(stalls, cause)}`
        : say(results, cause);
  const sequel = afterwards && (afterwards.cause.type === "unchanged" ? "it has rolled out" : reasonOf(afterwards));
  // A decision gets its notes again in each round of a pass.
  return [sentence, sequel ?? [], unique((verdict.notes ?? []).map((note) => say(notes, note)))].flat().join("; ");
}
