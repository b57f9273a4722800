import { haltEntries } from "../core/history/entries.ts";
import { localId, type SourceId } from "../core/model/source.ts";
import { type Halt, hasVersion, isInForce, isSameHalt, sourceNamespaceOf } from "../core/pacing/halts.ts";
import { haltsEntry } from "../state/halts.ts";
import { readKey } from "../state/key.ts";
import { changeState } from "../state/state-store.ts";
import type { Context } from "./context.ts";
import { previewPass } from "./pass.ts";

/**
 * Lifts the halts that stop this source in this namespace, and returns them. The pass finds those that only a stamp
 * holds, which are stored as lifted too. A failure of another workload halts the source again.
 */
export async function liftHalts(context: Context, namespace: string, id: SourceId): Promise<Halt[]> {
  const { api, stateNamespace } = context;
  const scoped = { ...context, scope: { ...context.scope, namespaces: [namespace] } };
  const { halts: here, errors } = await previewPass(scoped);
  if (errors.length > 0) throw new Error(errors[0]);

  const source = await (await context.openView(scoped)).source(namespace, id);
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
    return all.map((halt) => (stopsIt(halt) ? { ...halt, liftedAt: api.now() } : halt));
  };
  const after = await changeState(context, haltsEntry, lift);
  await context.recordHistory(
    after.filter((halt) => lifted.some((each) => isSameHalt(each, halt))).flatMap(haltEntries),
  );
  return lifted;
}
