import pMap from "p-map";
import type { KubeObject } from "../core/model/objects.ts";
import { pinTables } from "../core/model/pins.ts";
import { pathOf } from "../core/model/workload.ts";
import { servedBindings, whyPinsAreNotEnforced } from "../observe/pins.ts";
import { parallelLists } from "../observe/reader.ts";
import type { Context } from "../pass/context.ts";
import type { PassResult } from "../pass/result.ts";
import { abridged } from "../util/text.ts";
import { type Found, problem } from "./finding.ts";

/** Whether pins could be on, are on and do not work, or were left behind. */
export async function checkPins({ api, policy, scope }: Context, { outcomes }: PassResult): Promise<Found[]> {
  const turnOn = "Set the chart's pin: true, or add the component pin. See docs/pins.md";
  if (!policy.pin) {
    if (!(await servedBindings(api))) return [];
    const list = (namespace?: string): Promise<string[]> =>
      api
        .list({ resource: pinTables, namespace, metadataOnly: true }, ({ metadata }: KubeObject) => metadata.namespace)
        .catch(() => []);
    const left = (await pMap(scope.namespaces ?? [undefined], list, { concurrency: parallelLists })).flat();
    if (left.length > 0 && !(await whyPinsAreNotEnforced(api)))
      return [
        problem(
          `--pin is off, but the pins in ${abridged(left)} still apply, and nothing moves them`,
          "kubectl delete pintables --all -A",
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
