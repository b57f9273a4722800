import { pinTableName, pinTables } from "../core/model/pins.ts";
import { pathOf } from "../core/model/workload.ts";
import { servedBindings, whyPinsAreNotEnforced } from "../observe/pins.ts";
import { listInScope, listScopeOf } from "../observe/reader.ts";
import type { Context } from "../pass/context.ts";
import type { PassResult } from "../pass/result.ts";
import { abridged } from "../util/text.ts";
import { type Found, problem } from "./finding.ts";

/** Whether pins could be on, are on and do not work, or were left behind. */
export async function checkPins(context: Context, { outcomes }: PassResult): Promise<Found[]> {
  const { api, policy } = context;
  const turnOn = "Set the chart's pin: true, or add the component pin. See docs/pins.md";
  if (!policy.pin) {
    if (!(await servedBindings(api))) return [];
    const query = { resource: pinTables, metadataOnly: true };
    const left = await listInScope(api, await listScopeOf(context), query, ({ metadata }) => metadata.namespace).catch(
      () => [],
    );
    if (left.length > 0 && !(await whyPinsAreNotEnforced(api)))
      return [
        problem(
          `--pin is off, but the pins in ${abridged(left)} still apply, and nothing moves them`,
          `Unless another install keeps them, in each of those namespaces: kubectl -n ${left[0]} delete pintable ${pinTableName}`,
        ),
      ];
    const what = "this cluster can pin pods to versions of their config, so that a bad change undoes itself";
    return [{ level: "note", what, fix: turnOn }];
  }
  const why = await whyPinsAreNotEnforced(api);
  if (why) return [problem(`--pin is on, but no pod is pinned and nothing is rolled back: ${why}`, turnOn)];
  return outcomes
    .filter(({ cause }) => cause === "unpinned" || cause === "pin-failed")
    .map((each) => problem(`${pathOf(each)}: ${each.reason}`, "See docs/pins.md#when-a-workload-is-not-pinned"));
}
