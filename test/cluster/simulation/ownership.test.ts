import fc from "fast-check";
import { expect } from "vitest";
import { simulatedWorld } from "../../simulation/simulated/world.ts";
import { configMap, type KubeObject } from "../../support/objects.ts";
import { runs } from "../../support/property-runs.ts";
import { test } from "../../support/sandbox.ts";

const strings = (...values: (string | null)[]) =>
  fc.dictionary(fc.constantFrom("a", "b"), fc.constantFrom(...values), { minKeys: 1, noNullPrototype: true });
const write = (by: string[], ...values: (string | null)[]) =>
  fc.record({ by: fc.constantFrom(...by), data: strings(...values), labels: strings(values[0]!) });
const apply = write(["argo", "flux"], "1", "1", "2");
const anyWrite = fc.oneof(apply, write(["person"], "1", "2", null));

/** Who owns which key, and whether the write that began at `since` moved their time. */
function ownership({ data, metadata }: KubeObject, since: number) {
  const owners = metadata.managedFields.map(({ manager, time, fieldsV1 }: any) => {
    const keys = Object.keys(fieldsV1["f:data"] ?? {}).filter((key) => key !== ".");
    return keys.length > 0 ? [manager, { keys: keys.sort(), time: time && Date.parse(time) >= since }] : [];
  });
  return { data, owners: Object.fromEntries(owners.filter((entry: unknown[]) => entry.length > 0)) };
}

test("the simulated world keeps managedFields as the API server does", async ({ ns }) => {
  const sequences = fc.sample(fc.noBias(fc.tuple(apply, anyWrite, anyWrite, anyWrite)), runs(25));
  const world = simulatedWorld();
  for (const round of [0, 1, 2, 3]) {
    await Promise.all([world.wait(1000), round > 0 && ns.nextSecond()]);
    const since = await ns.api.now();
    const results = sequences.map(async (sequence, index) => {
      const [name, { by, data, labels }] = [`map-${index}`, sequence[round]!];
      const [object, patch] = [configMap(name, data as any, { labels } as any), { data, metadata: { labels } }];
      await (by === "person" ? world.patch(by, "ConfigMap", name, patch) : world.apply(by, object));
      await (by === "person" ? ns.patch("ConfigMap", name, patch, { manager: by }) : ns.applyAs(by, object));
      const simulated = (await world.list("ConfigMap")).find(({ metadata }) => metadata.name === name)!;
      const real = await ns.get("ConfigMap", name);
      expect(ownership(simulated, world.now()), JSON.stringify(sequence)).toEqual(ownership(real, since));
    });
    await Promise.all(results);
  }
});
