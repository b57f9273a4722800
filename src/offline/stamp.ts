import { cronJob } from "../core/kinds/batch.ts";
import { gitHashKey } from "../core/model/names.ts";
import type { SelectionPolicy } from "../core/model/policy.ts";
import { pathOf } from "../core/model/workload.ts";
import { annotate, annotateText } from "../repo/manifests/annotate.ts";
import type { Manifest, Manifests, Scope } from "../repo/manifests/manifest.ts";
import type { Annotating } from "../repo/manifests/patch.ts";
import { readManifests, type ReadOptions, refuseBroken } from "../repo/manifests/read.ts";
import { unique } from "../util/lists.ts";
import { abridged, counted, printable } from "../util/text.ts";
import { type Findings, fromUnread, fromUnrendered, type Located, notesOn } from "./findings.ts";
import { firstStamp, planStamps } from "./hashes.ts";
import { inventoryOf } from "./inventory.ts";

export interface StampSettings extends ReadOptions {
  policy: SelectionPolicy;
  key?: Uint8Array;
  /** Writes nothing. */
  check: boolean;
}

export async function stampFiles(scope: Scope, settings: StampSettings): Promise<Findings & { files: string[] }> {
  const { changes, findings } = plan(await readManifests(scope, settings), settings);
  if (settings.check) return { ...findings(new Map()), files: [] };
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
): { changes: Annotating[]; findings: (refused: Map<Manifest, string>) => Findings } {
  const inventory = inventoryOf(manifests, policy);
  refuseBroken(inventory);
  const stampings = planStamps(inventory, policy, key);

  const findings = (refused: Map<Manifest, string>): Findings => {
    const workloads = stampings.map(({ outcome, change }): Located => {
      const reason = change && refused.get(change.manifest);
      return reason ? { ...outcome, outcome: "failed", cause: "write", reason, changed: [] } : outcome;
    });
    const { warnings, notes } = notesOn(inventory);
    const leftOut = unique(
      stampings.flatMap(({ leftOut, outcome }) => leftOut.map((id) => `${outcome.namespace}/${id}`)),
    );
    if (leftOut.length > 0) {
      warnings.push(
        `plain Secrets are left out without --key-file, since their hash would let a reader test guesses: ${abridged(leftOut)}`,
      );
    }
    const notAnalysed = [...inventory.unrendered.map(fromUnrendered), ...inventory.unread.map(fromUnread)];
    return { workloads, notAnalysed, warnings, notes };
  };
  const byManifest = new Map(stampings.flatMap(({ change }) => (change ? [[change.manifest, change] as const] : [])));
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
