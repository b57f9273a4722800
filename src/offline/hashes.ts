import { job } from "../core/kinds/batch.ts";
import { gitHashKey } from "../core/model/names.ts";
import { unchanged, type Verdict } from "../core/model/outcome.ts";
import type { SelectionPolicy } from "../core/model/policy.ts";
import type { SourceId } from "../core/model/source.ts";
import { dependenciesOf, describeMissing, isUsed, missingFor } from "../core/selection/dependencies.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import { isOpenEnded } from "../core/selection/rules.ts";
import { compositeHash, digestOf } from "../core/stamp/digest.ts";
import { whyNotWritable } from "../repo/manifests/annotate.ts";
import type { Annotating } from "../repo/manifests/patch.ts";
import { groupBy, unique } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import { externalOf } from "./changes.ts";
import { type Located, located } from "./findings.ts";
import type { Defined, Inventory } from "./inventory.ts";

/** What `stamp` makes of one workload. */
export interface Stamping {
  outcome: Located;
  /** Absent when there is nothing to write. */
  change?: Annotating;
  /** Plain Secrets that do not count, for want of a key. */
  leftOut: SourceId[];
}

export const firstStamp = "first-stamp";

interface Hashed {
  workload: Defined;
  managed: ManagedWorkload;
  digests: Record<SourceId, string>;
  leftOut: SourceId[];
  leftToCluster: SourceId[];
  missingKeys: string[];
  /** A source of it may be in a folder that was not read. */
  mayBeIncomplete: boolean;
}

export function planStamps(inventory: Inventory, policy: SelectionPolicy, key: Uint8Array | undefined): Stamping[] {
  const hashed = inventory.workloads.flatMap((workload) =>
    workload.managed ? hashSources(workload, workload.managed, inventory, policy, key) : [],
  );
  const failed = inventory.unread.filter(({ state }) => state === "failed").map(({ where }) => where);

  // A template that is delivered to several namespaces, or lent to a Rollout, has one annotation for all of them.
  return [...groupBy(hashed, ({ workload }) => workload.holder.manifest.object).values()].flatMap((copies) => {
    const hashes = unique(copies.map(({ digests }) => compositeHash(digests))).sort();
    const hash = hashes.length === 1 ? hashes[0]! : compositeHash(Object.fromEntries(hashes.entries()));
    const sources = unique(copies.flatMap(({ digests }) => Object.keys(digests))).sort();
    const verdict = verdictOn(copies, hash, sources, failed);
    const change = { ...copies[0]!.workload.holder, key: gitHashKey, value: hash };
    return copies.map(({ workload: { manifest }, leftOut, leftToCluster }) => ({
      outcome: { ...located(manifest, verdict), leftToCluster: leftToCluster.length > 0 ? leftToCluster : undefined },
      change: verdict.outcome === "restamped" ? change : undefined,
      leftOut,
    }));
  });
}

function hashSources(
  workload: Defined,
  managed: ManagedWorkload,
  { catalog }: Inventory,
  policy: SelectionPolicy,
  key: Uint8Array | undefined,
): Hashed {
  const view = catalog.view(workload, [managed]);
  const dependencies = dependenciesOf(managed, view, policy);
  const isPlainSecret = (id: SourceId): boolean =>
    view.declared.get(id)?.kind === "Secret" && view.declared.get(id)?.form === "plain";
  const used = dependencies.filter(isUsed);
  const counted = used.filter(({ id }) => key !== undefined || !isPlainSecret(id));
  // On a cluster a Secret's UID keys its digest. Here the key takes its place, and ciphertext needs none.
  const digests = counted.map(({ id, source, keys }) => {
    const uid = key && isPlainSecret(id) ? Buffer.from(key).toString("hex") : "";
    return [id, digestOf({ ...source, uid }, keys)] as const;
  });

  const absent = unique([
    ...dependencies.filter(({ standing }) => standing === "absent").map(({ id }) => id),
    ...managed.rules.all.flatMap((rule) =>
      rule.type === "name" && rule.pattern.literal ? `${rule.kind}/${rule.pattern.text}` : [],
    ),
  ]).filter((id) => !view.found.has(id) && !managed.rules.excluded.has(id));
  return {
    workload,
    managed,
    digests: Object.fromEntries(digests),
    leftOut: used.filter((dependency) => !counted.includes(dependency)).map(({ id }) => id),
    leftToCluster: [...absent, ...externalOf(managed, dependencies, view).map(({ id }) => id)].sort(),
    missingKeys: missingFor(managed, view, policy).flatMap(({ id, key }) =>
      key && counted.some((each) => each.id === id) ? describeMissing({ id, key }) : [],
    ),
    mayBeIncomplete: absent.length > 0 || managed.rules.all.some(isOpenEnded),
  };
}

function verdictOn(copies: Hashed[], hash: string, sources: SourceId[], failedFolders: string[]): Verdict {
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
  // A first stamp rolls the workload, and a hash of nothing would buy nothing for that.
  if (present === undefined && sources.length === 0)
    return verdict("current", "no-sources", "no source of it counts here");

  const missing = copies.flatMap(({ missingKeys }) => missingKeys);
  if (missing.length > 0)
    return verdict("blocked", "missing-source", `its pods require ${abridged(missing)}, which is missing`);
  const obstacle = whyNotWritable(workload.holder.manifest);
  if (obstacle) return verdict("blocked", "not-writable", obstacle);
  if (failedFolders.length > 0 && copies.some(({ mayBeIncomplete }) => mayBeIncomplete)) {
    return verdict("failed", "read", `some of its sources may be in ${abridged(failedFolders)}, which did not build`);
  }
  const over = sources.length > 0 ? abridged(sources) : "no source";
  return present === undefined
    ? verdict("restamped", firstStamp, `first stamp, over ${over}`, sources)
    : verdict("restamped", "changed", `new hash, over ${over}`, sources);
}
