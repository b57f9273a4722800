import { freezeEntry, timeAfter } from "../core/history/entries.ts";
import { type Freeze, freezesInForce } from "../core/pacing/freeze.ts";
import { whoAmI } from "../kube/access.ts";
import type { Context } from "../pass/context.ts";
import { freezesEntry, mostFreezes } from "../state/state.ts";
import { UsageError } from "../util/errors.ts";
import { changeStored } from "./state.ts";

export interface FreezeRequest {
  /** `undefined` stands for the whole cluster. */
  namespaces: string[] | undefined;
  reason: string;
  duration?: number;
}

/** Stores a freeze for each namespace, in place of any that it has. It never ends sooner than the one it replaces. */
export async function freeze(
  context: Context,
  { namespaces, reason, duration }: FreezeRequest,
): Promise<{ frozen: Freeze[]; replaced: Freeze[] }> {
  const { api } = context;
  const by = await whoAmI(api);
  const now = api.now();
  const scopes: (string | undefined)[] = namespaces ?? [undefined];
  let added: Freeze[] = [];
  let replaced: Freeze[] = [];
  await changeStored(context, freezesEntry, (stored) => {
    const inForce = freezesInForce(stored, now);
    replaced = inForce.filter(({ namespace }) => scopes.includes(namespace));
    const at = timeAfter(replaced, now);
    added = scopes.map((namespace) => {
      const ends = replaced.filter((old) => old.namespace === namespace).map(({ until = Infinity }) => until);
      const end = Math.max(at + (duration ?? Infinity), ...ends);
      return { namespace, reason, at, until: end === Infinity ? undefined : end, by };
    });
    const others = inForce.filter((old) => !replaced.includes(old));
    if (others.length + added.length > mostFreezes) {
      throw new UsageError(`at most ${mostFreezes} namespaces can be frozen one by one; freeze the whole cluster`);
    }
    return [...others, ...added];
  });
  await context.effects.recordHistory(added.map(freezeEntry));
  return { frozen: added, replaced };
}

/** Lifts the freezes that `isMeant` picks. */
export async function unfreeze(
  context: Context,
  isMeant: (freeze: Freeze) => boolean,
): Promise<{ lifted: Freeze[]; remaining: Freeze[] }> {
  const { api } = context;
  const by = await whoAmI(api);
  let lifted: Freeze[] = [];
  const remaining = await changeStored(context, freezesEntry, (stored) => {
    const inForce = freezesInForce(stored, api.now());
    lifted = inForce.filter(isMeant);
    return inForce.filter((each) => !isMeant(each));
  });
  const at = timeAfter(lifted, api.now());
  // The freeze itself goes in again, in case its command was killed before it wrote the history.
  await context.effects.recordHistory(
    lifted.flatMap((each) => [freezeEntry(each), { type: "unfreeze", at, namespace: each.namespace, by }]),
  );
  return { lifted, remaining };
}
