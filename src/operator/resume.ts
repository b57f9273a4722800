import { haltEntries, timeAfter } from "../core/history/entries.ts";
import { own } from "../core/model/objects.ts";
import { localId, type SourceId } from "../core/model/source.ts";
import { type Halt, hasHaltedValue, isInForce, isSameHalt, sourceNamespaceOf } from "../core/pacing/halts.ts";
import { roomForHalts } from "../core/pacing/state.ts";
import { whoAmI } from "../kube/access.ts";
import { isForbidden } from "../kube/errors.ts";
import type { Context } from "../pass/context.ts";
import { previewPass } from "../pass/turn.ts";
import { readKey } from "../state/key.ts";
import { haltsEntry } from "../state/state.ts";
import { changeStored } from "./state.ts";

/** A lifted halt is a little longer than one in force, so `resume` has room that passes leave alone. */
const roomForLifted = 1.25 * roomForHalts;

/**
 * Lifts the halts that stop this source in this namespace, and returns them. A pass finds those that only a stamp holds,
 * which are stored as lifted too. A further failure halts the source again.
 */
export async function liftHalts(context: Context, namespace: string, id: SourceId): Promise<Halt[]> {
  const { api } = context;
  const scoped = { ...context, scope: { ...context.scope, namespaces: [namespace] } };
  const source = await (await context.openView(scoped)).source(namespace, id).catch((error: unknown) => {
    if (!isForbidden(error)) throw error;
    context.log.info(`${id} cannot be read, so only the halts that are stored for ${namespace} are lifted`);
    return "unreadable" as const;
  });
  const { allHalts: seen, errors } = source === "unreadable" ? { allHalts: [], errors: [] } : await previewPass(scoped);
  if (errors.length > 0) throw new Error(errors[0]);

  const liftedBy = await whoAmI(api);
  const { key } = context.key ? context : await readKey(api, context.stateNamespace);
  const stopsIt = (halt: Halt): boolean =>
    localId(halt.source) === localId(id) &&
    halt.liftedAt === undefined &&
    (sourceNamespaceOf(halt) === sourceNamespaceOf({ source: id, namespace })
      ? isInForce(halt)
      : own(halt.copies, namespace) !== undefined || (typeof source === "object" && hasHaltedValue(source, halt, key)));

  let lifted: Halt[] = [];
  await changeStored(context, haltsEntry, (stored) => {
    const isStored = (halt: Halt): boolean => stored.some((other) => isSameHalt(halt, other));
    const all = [...stored, ...seen.filter((halt) => stopsIt(halt) && !isStored(halt))];
    const liftedAt = timeAfter(all.filter(stopsIt), api.now());
    lifted = all.filter(stopsIt).map((halt) => ({ ...halt, liftedAt, liftedBy }));
    const after = [...all.filter((halt) => !stopsIt(halt)), ...lifted];
    if (JSON.stringify(after).length > roomForLifted)
      throw new Error("nothing was lifted: the state has no room for so many halts. Correct their sources");
    return after;
  });
  await context.effects.recordHistory(lifted.flatMap(haltEntries));
  return lifted;
}
