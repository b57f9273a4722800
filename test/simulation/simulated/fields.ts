import type { KubeObject } from "../../support/objects.ts";

// Field ownership as the API server keeps it. Lists are owned whole, which is as fine as Restamp looks.

/** By path, with a newline between fields. */
export type Leaves = Map<string, unknown>;

export interface Owner {
  manager: string;
  operation: "Apply" | "Update";
  time?: string;
  paths: string[];
}

export interface Managed {
  leaves: Leaves;
  owners: Owner[];
}

export function leavesOf(value: object, prefix = "", leaves: Leaves = new Map()): Leaves {
  for (const [field, child] of Object.entries(value)) {
    if (child && typeof child === "object" && !Array.isArray(child)) leavesOf(child, `${prefix}${field}\n`, leaves);
    else if (child !== undefined) leaves.set(prefix + field, child);
  }
  return leaves;
}

/** A manager's time moves when its apply changes the object in any way, a removal included. */
export function applied(before: Managed, manager: string, wanted: Leaves, time: string): Managed {
  const isMine = (owner: Owner) => owner.manager === manager && owner.operation === "Apply";
  const [mine, others] = [before.owners.find(isMine), before.owners.filter((owner) => !isMine(owner))];
  const changed = changedPaths(before.leaves, wanted);
  const dropped = (mine?.paths ?? []).filter(
    (path) => !wanted.has(path) && !others.some(({ paths }) => paths.includes(path)),
  );
  const moved = changed.length + dropped.length > 0;
  const owner: Owner = { manager, operation: "Apply", time: moved ? time : mine?.time, paths: [...wanted.keys()] };
  return {
    leaves: without(new Map([...before.leaves, ...wanted]), dropped),
    owners: [...disowned(others, changed), owner],
  };
}

/** A merge patch, in which `null` removes. The time moves only if a field was added or changed. */
export function patched(before: Managed, manager: string, patch: Leaves, time: string): Managed {
  const nulls = [...patch.keys()].filter((path) => patch.get(path) === null);
  const removed = [...before.leaves.keys()].filter((path) => nulls.some((gone) => isWithin(path, gone)));
  const written = without(new Map(patch), nulls);
  const changed = changedPaths(before.leaves, written);
  const leaves = without(new Map([...before.leaves, ...written]), removed);
  const owners = disowned(before.owners, [...changed, ...removed]);
  if (changed.length === 0) return { leaves, owners };

  const mine = owners.find((owner) => owner.manager === manager && owner.operation === "Update");
  const owner: Owner = { manager, operation: "Update", time, paths: [...(mine?.paths ?? []), ...changed] };
  return { leaves, owners: [...owners.filter((other) => other !== mine), owner] };
}

/** Maps come out in key order, as Go writes them. */
export function rendered({ leaves, owners }: Managed): KubeObject {
  const object = nest([...leaves.keys()].sort(), "", (path) => leaves.get(path));
  const managedFields = owners.map(({ paths, ...owner }) => ({ ...owner, fieldsV1: nest(paths, "f:", () => ({})) }));
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

export function isWithin(path: string, parent: string): boolean {
  return path === parent || path.startsWith(`${parent}\n`);
}

export function changedPaths(leaves: Leaves, wanted: Leaves): string[] {
  const same = (a: unknown, b: unknown) => a === b || (Array.isArray(a) && JSON.stringify(a) === JSON.stringify(b));
  return [...wanted.keys()].filter((path) => !same(leaves.get(path), wanted.get(path)));
}

function disowned(owners: Owner[], lost: string[]): Owner[] {
  return owners
    .map((owner) => ({ ...owner, paths: owner.paths.filter((path) => !lost.includes(path)) }))
    .filter(({ paths }) => paths.length > 0);
}

function without(leaves: Leaves, paths: string[]): Leaves {
  for (const path of paths) leaves.delete(path);
  return leaves;
}

function nest(paths: string[], prefix: string, valueOf: (path: string) => unknown): any {
  const root: any = {};
  for (const path of paths) {
    const fields = path.split("\n");
    const last = fields.pop()!;
    fields.reduce((parent, field) => (parent[prefix + field] ??= {}), root)[prefix + last] = valueOf(path);
  }
  return root;
}
