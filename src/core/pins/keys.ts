import { formatToken } from "../kinds/template.ts";
import type { Revision, Token, Workload } from "../model/workload.ts";

// The keys under which the policy looks up a pod's pins. scripts/deploy/pins.ts makes the same from the pod.

/** The kind of object that owns the workload's pods, for the kinds that can be pinned. */
export function podOwnerOf({ kind }: Pick<Workload, "kind">): string | undefined {
  if (kind.runs) return "Job";
  if (kind.revisions?.resource.plural === "replicasets") return "ReplicaSet";
  return kind.name === "StatefulSet" || kind.name === "DaemonSet" ? kind.name : undefined;
}

/** It has the UID of the pod's owner, since a workload that is deleted and made again gives its revisions their old names. */
export function revisionKeyOf(workload: Workload, { name, uid }: Revision): string {
  const owner = podOwnerOf(workload);
  if (owner === "ReplicaSet") return `${uid}/`;
  // A DaemonSet labels its pods with only the end of the revision's name.
  return `${workload.uid}/${owner === "DaemonSet" ? name.slice(name.lastIndexOf("-") + 1) : name}`;
}

/**
 * For the pods that have this token or, with none, for a CronJob's. A deploy keeps the token and a CronJob has no
 * revisions, so the image is part of the key: a new one gets the live sources.
 */
export function templateKeyOf(workload: Workload, token?: Token): string {
  return `${podOwnerOf(workload)}/${workload.name}/${workload.image}/${token ? formatToken(token) : ""}`;
}
