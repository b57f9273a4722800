import { setImmediate } from "node:timers/promises";
import { cronJob, job } from "../core/kinds/batch.ts";
import { gitHashKey } from "../core/model/names.ts";
import { unchanged, type Verdict } from "../core/model/outcome.ts";
import type { SelectionPolicy } from "../core/model/policy.ts";
import { isSharedId, type SourceId } from "../core/model/source.ts";
import { pathOf } from "../core/model/workload.ts";
import { dependenciesOf, describeMissing, isUsed } from "../core/selection/dependencies.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { isOpenEnded } from "../core/selection/rules.ts";
import { compositeHash, digestOf } from "../core/stamp/digest.ts";
import { annotate, annotateText, whyNotWritable } from "../repo/manifests/annotate.ts";
import type { Manifest, Manifests, Scope } from "../repo/manifests/manifest.ts";
import type { AnnotationChange } from "../repo/manifests/patch.ts";
import { readManifests, type ReadOptions, refuseBroken } from "../repo/manifests/read.ts";
import { groupBy, unique } from "../util/lists.ts";
import { abridged, counted, printable } from "../util/text.ts";
import { missingIn } from "./catalog.ts";
import { externalOf } from "./changes.ts";
import {
  type Findings,
  fromUnread,
  fromUnrendered,
  type ManifestOutcome,
  noObjects,
  notesOn,
  outcomeAt,
} from "./findings.ts";
import { type Inventory, inventoryOf, type ManifestPolicy, type WorkloadManifest } from "./inventory.ts";
import { lookalikesIn, namespaceWarnings } from "./lookalikes.ts";
import { namedSources } from "./review.ts";

export interface StampSettings extends ReadOptions {
  policy: ManifestPolicy;
  key?: Uint8Array;
  /** Writes nothing. */
  check: boolean;
}

export async function stampFiles(scope: Scope, settings: StampSettings): Promise<Findings & { files: string[] }> {
  const { changes, findings } = plan(await readManifests(scope, settings), settings);
  if (settings.check) return { ...findings(new Map()), files: [] };
  // A signal that came while the plan was made is handled here, before anything is written.
  await setImmediate();
  settings.signal?.throwIfAborted();
  const { files, refused } = await annotate(scope, changes, settings);
  return { ...findings(refused), files };
}

/** Stamps the text that `manifests` were read from. */
export function stampText(text: string, manifests: Manifests, settings: StampSettings): Findings & { text: string } {
  const { changes, findings } = plan(manifests, settings);
  const refused = new Map<Manifest, string>();
  const where = changes[0]?.manifest.where;
  const stamped =
    where && annotateText(text, where, changes, ({ manifest }, { message }) => refused.set(manifest, message));
  return { ...findings(refused), text: stamped ?? text };
}

function plan(
  manifests: Manifests,
  { policy, key }: StampSettings,
): { changes: AnnotationChange[]; findings: (refused: Map<Manifest, string>) => Findings } {
  const inventory = inventoryOf(manifests, policy);
  refuseBroken(inventory);
  const plans = planStamps(inventory, policy, key);

  const findings = (refused: Map<Manifest, string>): Findings => {
    const workloads = plans.map(({ outcome, change }): ManifestOutcome => {
      const reason = change && refused.get(change.manifest);
      return reason ? { ...outcome, outcome: "failed", cause: "write", reason, changed: [] } : outcome;
    });
    const { warnings, notes } = notesOn(inventory);
    warnings.push(...namespaceWarnings(lookalikesIn(inventory, policy.namespace !== undefined)));
    if (manifests.objects.length === 0 && inventory.unread.length === 0) warnings.push(noObjects);
    const leftOut = unique(plans.flatMap(({ leftOut, outcome }) => leftOut.map((id) => `${outcome.namespace}/${id}`)));
    if (leftOut.length > 0) {
      warnings.push(
        `plain Secrets are left out without --key-file, since their hash would let a reader test guesses: ${abridged(leftOut)}`,
      );
    }
    const notAnalysed = [...inventory.unrendered.map(fromUnrendered), ...inventory.unread.map(fromUnread)];
    return { workloads, notAnalysed, warnings, notes };
  };
  const byManifest = new Map(plans.flatMap(({ change }) => (change ? [[change.manifest, change] as const] : [])));
  return { changes: [...byManifest.values()], findings };
}

export function firstStampNote({ workloads }: Findings): string | undefined {
  // A CronJob has no pods to roll.
  const count = workloads.filter(({ cause, kind }) => cause === firstStamp && kind !== cronJob.name).length;
  if (count === 0) return undefined;
  return `The first stamp changes the pod template, so applying it rolls ${counted(count, "workload")} once.`;
}

export function commitMessage({ workloads }: Findings): string {
  const stamped = workloads.filter(({ outcome }) => outcome === "restamped");
  const names = stamped.map(({ kind, name }) => `${kind}/${name}`).join(", ");
  const subject = `Restamp ${names.length <= 60 ? names : counted(stamped.length, "workload")}`;
  const lines = stamped.map((workload) => `- ${pathOf(workload)}: ${workload.changed.join(", ") || "no source"}`);
  return [subject, "", `Set ${gitHashKey} to the hash of these sources:`, "", ...lines, ""].map(printable).join("\n");
}

/** What `stamp` makes of one workload. */
interface StampPlan {
  outcome: ManifestOutcome;
  /** Absent when there is nothing to write. */
  change?: AnnotationChange;
  /** Plain Secrets that are left out of the hash because no key was given. */
  leftOut: SourceId[];
}

const firstStamp = "first-stamp";

interface HashedWorkload {
  workload: WorkloadManifest;
  managed: ManagedWorkload;
  digests: Record<SourceId, string>;
  leftOut: SourceId[];
  leftToCluster: SourceId[];
  missingKeys: string[];
  /** A source of it may be in a folder that was not read. */
  mayBeIncomplete: boolean;
}

function planStamps(inventory: Inventory, policy: SelectionPolicy, key: Uint8Array | undefined): StampPlan[] {
  const hashed = inventory.workloads.flatMap((workload) =>
    workload.managed ? hashSources(workload, workload.managed, inventory, policy, key) : [],
  );
  const failed = inventory.unread.filter(({ state }) => state === "failed").map(({ where }) => where);

  // A template that is deployed to several namespaces, or that a Rollout refers to, has one annotation for them all.
  return [...groupBy(hashed, ({ workload }) => workload.templateOwner.manifest.object).values()].flatMap((copies) => {
    const hashes = unique(copies.map(({ digests }) => compositeHash(digests))).sort();
    const hash = hashes.length === 1 ? hashes[0]! : compositeHash(Object.fromEntries(hashes.entries()));
    const sources = unique(copies.flatMap(({ digests }) => Object.keys(digests))).sort();
    const verdict = verdictOn(copies, hash, sources, failed);
    const change = { ...copies[0]!.workload.templateOwner, key: gitHashKey, value: hash };
    return copies.map(({ workload: { manifest }, leftOut, leftToCluster }) => ({
      outcome: { ...outcomeAt(manifest, verdict), leftToCluster: leftToCluster.length > 0 ? leftToCluster : undefined },
      change: verdict.outcome === "restamped" ? change : undefined,
      leftOut,
    }));
  });
}

function hashSources(
  workload: WorkloadManifest,
  managed: ManagedWorkload,
  { catalog }: Inventory,
  policy: SelectionPolicy,
  key: Uint8Array | undefined,
): HashedWorkload {
  const view = catalog.view(workload, [managed]);
  const dependencies = dependenciesOf(managed, view, policy);
  const isPlainSecret = (id: SourceId): boolean =>
    view.declared.get(id)?.kind === "Secret" && view.declared.get(id)?.form === "plain";
  // A hash in Git belongs to one namespace's manifests, so a source in another is left to the cluster.
  const shared = dependencies.filter(isUsed).filter(({ id }) => isSharedId(id));
  const used = dependencies.filter(isUsed).filter(({ id }) => !isSharedId(id));
  const counted = used.filter(({ id }) => key !== undefined || !isPlainSecret(id));
  // On a cluster a Secret's UID keys its digest. Here the key takes its place, and ciphertext needs none.
  const digests = counted.map(({ id, source, keys }) => {
    const uid = key && isPlainSecret(id) ? Buffer.from(key).toString("hex") : "";
    return [id, digestOf({ ...source, uid }, keys)] as const;
  });

  const absent = unique([
    ...dependencies.filter(({ status }) => status === "absent").map(({ id }) => id),
    ...namedSources({ managed, references: [] }),
  ]).filter((id) => !view.found.has(id) && !managed.rules.excluded.has(id));
  return {
    workload,
    managed,
    digests: Object.fromEntries(digests),
    leftOut: used.filter((dependency) => !counted.includes(dependency)).map(({ id }) => id),
    leftToCluster: unique([
      ...absent,
      ...[...shared, ...externalOf(managed, dependencies, view)].map(({ id }) => id),
    ]).sort(),
    missingKeys: missingIn(managed, view, policy).flatMap(({ id, key }) =>
      key && counted.some((each) => each.id === id) ? describeMissing({ id, key }) : [],
    ),
    mayBeIncomplete: absent.length > 0 || managed.rules.all.some(isOpenEnded),
  };
}

function verdictOn(copies: HashedWorkload[], hash: string, sources: SourceId[], failedFolders: string[]): Verdict {
  const { workload } = copies[0]!;
  const present = workload.template.metadata?.annotations?.[gitHashKey];
  const verdict = (outcome: Verdict["outcome"], cause: string, reason: string, changed: SourceId[] = []): Verdict => ({
    outcome,
    cause,
    reason,
    changed,
  });

  const invalid = copies.map(({ managed }) => managed.invalid).find(Boolean);
  if (invalid) return verdict("invalid", "annotation", invalid);
  if (workload.kind.name === job.name)
    return verdict("current", "immutable", "a Job's template cannot change, so it is left to the cluster pass");
  if (present === hash) return verdict("current", unchanged, "its hash is up to date");
  // A first stamp rolls the workload, which is pointless when the hash covers no source.
  if (present === undefined && sources.length === 0)
    return verdict("current", "no-sources", "none of its sources can be hashed from these files");

  const missing = copies.flatMap(({ missingKeys }) => missingKeys);
  if (missing.length > 0)
    return verdict("blocked", "missing-source", `its pods require ${abridged(missing)}, which is missing`);
  const obstacle = whyNotWritable(workload.templateOwner.manifest);
  if (obstacle) return verdict("blocked", "not-writable", obstacle);
  if (failedFolders.length > 0 && copies.some(({ mayBeIncomplete }) => mayBeIncomplete)) {
    return verdict("failed", "read", `some of its sources may be in ${abridged(failedFolders)}, which did not build`);
  }
  const over = sources.length > 0 ? abridged(sources) : "no source";
  return present === undefined
    ? verdict("restamped", firstStamp, `first stamp, covering ${over}`, sources)
    : verdict("restamped", "changed", `new hash, covering ${over}`, sources);
}
