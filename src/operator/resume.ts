import { haltEntries, timeAfter } from "../core/history/entries.ts";
import { localId, type SourceId } from "../core/model/source.ts";
import { type Halt, hasVersion, isInForce, isSameHalt, sourceNamespaceOf } from "../core/pacing/halts.ts";
import { whoAmI } from "../kube/access.ts";
import { isForbidden } from "../kube/errors.ts";
import { haltsEntry } from "../state/halts.ts";
import { readKey } from "../state/key.ts";
import { changeState } from "../state/state-store.ts";
import type { Context } from "../pass/context.ts";
import { previewPass } from "../pass/pass.ts";

/**
 * Lifts the halts that stop this source in this namespace, and returns them. The pass finds those that only a stamp
 * holds, which are stored as lifted too. A failure of another workload halts the source again.
 */
export async function liftHalts(context: Context, namespace: string, id: SourceId): Promise<Halt[]> {
  const { api, stateNamespace } = context;
  const scoped = { ...context, scope: { ...context.scope, namespaces: [namespace] } };
  const source = await (await context.openView(scoped)).source(namespace, id).catch((error: unknown) => {
    if (!isForbidden(error)) throw error;
    context.log.info(`${id} cannot be read, so only the halts that are stored for ${namespace} are lifted`);
    return "unreadable" as const;
  });
  const { halts: here, errors } = source === "unreadable" ? { halts: [], errors: [] } : await previewPass(scoped);
  if (errors.length > 0) throw new Error(errors[0]);

  const liftedBy = await whoAmI(api);
  const key = context.key ?? (await readKey(api, stateNamespace, false));
  const stopsIt = (halt: Halt): boolean =>
    localId(halt.source) === localId(id) &&
    halt.liftedAt === undefined &&
    (sourceNamespaceOf(halt) === sourceNamespaceOf({ source: id, namespace })
      ? isInForce(halt)
      : typeof source === "object" && hasVersion(source, halt, key));

  let lifted: Halt[] = [];
  const lift = (stored: Halt[]): Halt[] => {
    const all = [
      ...stored,
      ...here.filter((halt) => stopsIt(halt) && !stored.some((other) => isSameHalt(halt, other))),
    ];
    lifted = all.filter(stopsIt);
    const liftedAt = timeAfter(lifted, api.now());
    return all.map((halt) => (stopsIt(halt) ? { ...halt, liftedAt, liftedBy } : halt));
  };
  const after = await changeState(context, haltsEntry, lift);
  await context.recordHistory(
    after.filter((halt) => lifted.some((each) => isSameHalt(each, halt))).flatMap(haltEntries),
  );
  return lifted;
}
