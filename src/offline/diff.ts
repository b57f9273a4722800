import { deployment } from "../core/kinds/apps.ts";
import { pathOf } from "../core/model/workload.ts";
import { workloadParser } from "../core/selection/managed-workload.ts";
import type { Comparison } from "../repo/gitops/compare.ts";
import type { NotRendered } from "../repo/gitops/not-rendered.ts";
import type { Manifests, Unread } from "../repo/manifests/manifest.ts";
import { groupBy } from "../util/lists.ts";
import { abridged } from "../util/text.ts";
import { changesBetween, type DiffPolicy } from "./changes.ts";
import {
  deployedBy,
  type Findings,
  fromUnread,
  fromUnrendered,
  noObjects,
  type NotAnalysed,
  notesOn,
} from "./findings.ts";
import { type Inventory, inventoryOf } from "./inventory.ts";
import { type Lookalike, lookalikesIn, namespaceWarnings } from "./lookalikes.ts";
import { Copies, placeOf } from "./nearest.ts";
import { preview } from "./preview.ts";
import type { Unrendered } from "./unrendered.ts";

/** What a change does to each opted-in workload, and what could not be analysed. */
export function judgeChange(comparison: Comparison, policy: DiffPolicy): Findings {
  const read = (manifests: Manifests): Inventory => inventoryOf(manifests, policy);
  const [old, now] = [read(comparison.before), read(comparison.after)];
  const unread = new Set([...old.unread, ...now.unread].map(({ where }) => where));
  // What one side could not read is left out of both, so that a broken file is not taken for a deletion.
  const comparable = (manifests: Manifests, inventory: Inventory): Inventory => {
    const objects = manifests.objects.filter(({ where }) => !unread.has(where));
    return objects.length === manifests.objects.length ? inventory : read({ ...manifests, objects });
  };
  const [before, after] = [comparable(comparison.before, old), comparable(comparison.after, now)];
  const { mayProvide, delayOf, unreached } = comparison;

  const changed = new Set(comparison.changed);
  const changedPlaces = new Set([...comparison.changedFiles, ...comparison.changed.map(({ where }) => where)]);
  const [gone, lookalikes] = [before, after].map((each) => lookalikesIn(each, policy.namespace !== undefined));
  const doubtful = [...gone!, ...lookalikes!].filter(({ manifest }) => changed.has(manifest));

  const { warnings, notes } = notesOn(now);
  warnings.push(...namespaceWarnings(lookalikes!.filter(({ manifest }) => !changed.has(manifest))));
  const isEmpty = comparison.after.objects.length + now.unread.length + comparison.notRendered.length + unreached === 0;
  return {
    workloads: preview({ before, after, policy, mayProvide, delayOf }),
    notAnalysed: [
      ...unrenderedEntries(comparison.notRendered, before, after, policy),
      ...lookalikeEntries(doubtful),
      ...unreadEntries(old.unread, now.unread).map((entry): NotAnalysed =>
        changedPlaces.has(entry.path) ? { ...entry, touched: "directly" } : entry,
      ),
    ],
    unreached,
    warnings: isEmpty ? [...warnings, noObjects] : warnings,
    notes,
  };
}

/** One entry for each source, though both revisions may have it. */
function lookalikeEntries(lookalikes: Lookalike[]): NotAnalysed[] {
  const once = new Map(lookalikes.map((each) => [`${pathOf(each.manifest)} ${placeOf(each.manifest)}`, each]));
  return [...once.values()].map(({ manifest: { where, kind, namespace, name, deployer }, reason }) => {
    return { path: where, kind, namespace, name, ...deployedBy(deployer), reason, touched: "directly" };
  });
}

function unreadEntries(before: Unread[], after: Unread[]): NotAnalysed[] {
  const failedIn = (all: Unread[]): Set<string> =>
    new Set(all.filter(({ state }) => state !== "left").map(({ where }) => where));
  const [wasBroken, stillUnread] = [failedIn(before), new Set(after.map(({ where }) => where))];
  const repaired = before.filter(({ where }) => wasBroken.has(where) && !stillUnread.has(where));
  return [
    ...after.map((each) => ({ ...fromUnread(each), alreadyBroken: wasBroken.has(each.where) || undefined })),
    ...repaired.map(({ where, reason }) => ({
      path: where,
      reason: `cannot be compared, because it was unreadable before the change: ${reason}`,
    })),
  ];
}

/** One entry for each build that gave no answer and may matter, and for each other thing that opts workloads in. */
function unrenderedEntries(
  notRendered: NotRendered[],
  before: Inventory,
  after: Inventory,
  policy: DiffPolicy,
): NotAnalysed[] {
  const identity = ({ manifest, where }: Unrendered): string => (manifest ? pathOf(manifest) : where);
  const existed = new Set(before.unrendered.map(identity));
  const predictions = new Map<unknown, NotAnalysed>();
  for (const [id, same] of groupBy(after.unrendered, identity)) {
    const copies = new Copies(same.flatMap(({ manifest }) => manifest ?? []));
    for (const each of same) {
      const prediction = existed.has(id) ? predict(each, copies, before, after, policy) : {};
      predictions.set(each.manifest ?? each.where, { ...fromUnrendered(each), ...prediction });
    }
  }

  const used = new Set<NotAnalysed | undefined>();
  const builds = notRendered.flatMap((build): NotAnalysed[] => {
    const { by, deployer, reach, reason, state, alreadyBroken } = build;
    const predicted = predictions.get(by ?? build.where);
    used.add(predicted);
    if (reach === "none" && state === "left" && !predicted) return [];
    return [
      {
        ...predicted,
        ...fromUnread(build),
        ...(by && { kind: by.kind, namespace: predicted?.namespace ?? by.namespace, name: by.name }),
        ...deployedBy(deployer),
        reason: predicted?.changed ? `${predicted.reason}; ${reason}` : reason,
        touched: reach === "none" ? undefined : reach === "changed" ? "directly" : "possibly",
        alreadyBroken: alreadyBroken || undefined,
      },
    ];
  });
  return [...builds, ...[...predictions.values()].filter((entry) => !used.has(entry))];
}

/**
 * Whether something that cannot be rendered will probably restart. The usual rules judge a placeholder workload
 * with the annotations found in it, whose pod refers to every name found in it.
 */
function predict(
  unrendered: Unrendered,
  copies: Copies,
  before: Inventory,
  after: Inventory,
  policy: DiffPolicy,
): Partial<NotAnalysed> {
  const { annotations, names, where } = unrendered;
  const envFrom = names.flatMap((name) => [
    { configMapRef: { name, optional: true } },
    { secretRef: { name, optional: true } },
  ]);
  const placeholder = {
    metadata: { name: "", annotations },
    spec: { template: { spec: { containers: [{ envFrom }] } } },
  };
  const { managed } = workloadParser(policy)(deployment, placeholder);
  if (!managed) return {};

  const changes = (unrendered.namespace ? [unrendered.namespace] : after.catalog.namespaces()).flatMap((namespace) => {
    const manifest = { origin: { type: "file" } as const, ...unrendered.manifest, where, namespace };
    const [then, now] = [before, after].map(({ catalog }) => ({
      managed,
      view: catalog.view({ manifest, copies }, [managed]),
    }));
    return changesBetween(then!, now!, policy);
  });
  if (changes.length === 0) return {};
  return {
    reason: `will probably restart: ${abridged(changes.map(({ text }) => text))}`,
    changed: changes.map(({ id }) => id),
  };
}
