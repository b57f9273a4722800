import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeStamp, encodeStamp, stampIn } from "../../src/core/stamp/codec.ts";
import { takeTurn } from "../../src/pass/turn.ts";
import { configMap, deployment, secret } from "../support/objects.ts";
import { patience, runs } from "../support/property-runs.ts";
import { garbage, slipsIn } from "../support/random-text.ts";
import { histories } from "./history.ts";
import { contextFor, policyFor } from "./passes.ts";
import { play } from "./play.ts";
import { simulatedWorld } from "./simulated/world.ts";
import { damagedStamps } from "./stamps.ts";

const stampKey = "restamp.io/stamp";
const decode = (text: string, now: number) => stampIn(decodeStamp(text, { now, policy: policyFor() }));

test("every stamp that a history leaves reads back as the same text", { timeout: patience }, async () => {
  const property = fc.asyncProperty(histories(20), async (history) => {
    const { moments } = await play(history, simulatedWorld());
    for (const { workloads, at } of moments) {
      for (const text of Object.values(workloads).flatMap(
        ({ object }) => object.metadata.annotations[stampKey] ?? [],
      )) {
        expect(encodeStamp(decode(text, at)!)).toBe(text);
      }
    }
  });
  await fc.assert(property, runs(20));
});

test("any text is no stamp, a newer one, or a stamp that can be written again", { timeout: patience }, () => {
  const now = simulatedWorld().now();
  let readable = 0;
  const texts = fc.oneof(damagedStamps(now), slipsIn(damagedStamps(now), [...'{}[]",:0-']), fc.json(), garbage);
  const property = fc.property(texts, (text) => {
    const stamp = decode(text, now);
    if (stamp) expect(encodeStamp(decode(encodeStamp(stamp), now)!)).toBe(encodeStamp(stamp));
    readable += Number(stamp !== undefined);
  });
  fc.assert(property, runs(1500));
  expect(readable).toBeGreaterThan(runs(30).numRuns);
});

const fleet = fc.record({
  sources: fc.constantFrom(1, 20, 40, 50, 51, 130),
  nameLength: fc.constantFrom(5, 60, 253),
  keys: fc.constantFrom(1, 1, 30),
  pods: fc.constantFrom(1, 1, 110),
  rules: fc.subarray(["auto", "label", "pattern", "names"], { minLength: 1 }),
});

test(
  "a stamp stays under 16 KiB and notices a change, whatever the sources and rules",
  { timeout: patience },
  async () => {
    const property = fc.asyncProperty(fc.noBias(fleet), async ({ sources, nameLength, keys, pods, rules }) => {
      const world = simulatedWorld();
      const names = Array.from({ length: sources }, (_, index) => `s${index}-`.padEnd(nameLength, "x"));
      const write = async (value: string, some = names) => {
        const data = Object.fromEntries(Array.from({ length: keys }, (_, index) => [`key-${index}`, value]));
        await world.wait(2000);
        for (const name of some) {
          for (const build of [configMap, secret]) await world.apply("argo", build(name, data, { labels: { a: "b" } }));
        }
      };
      const patterns = [
        ...(rules.includes("names") ? names : []),
        ...(rules.includes("pattern") ? ["s.*"] : []),
      ].join();
      const annotations = {
        "reloader.stakater.com/auto": String(rules.includes("auto")),
        "configmap.reloader.stakater.com/reload": patterns,
        "secret.reloader.stakater.com/reload": patterns,
        ...(rules.includes("label") && { "reloader.stakater.com/search-by-label": "a=b" }),
      };
      const expectPass = async (outcome: string, ...flags: string[]) => {
        const { outcomes } = await takeTurn(contextFor(world, ["--settle=0s", ...flags]));
        const [{ metadata }] = (await world.list("Deployment")) as [any];
        expect(outcomes).toMatchObject([{ outcome }]);
        expect(Buffer.byteLength(metadata.annotations[stampKey])).toBeLessThan(16 * 1024);
      };

      await write("1");
      const envFrom = names.flatMap((name) => [`ConfigMap/${name}`, `Secret/${name}`]);
      await world.apply("argo", deployment("web", { annotations, envFrom, replicas: pods }));
      await world.settle();
      await expectPass("adopted");
      await expectPass("current");
      await write("2");
      await expectPass("restarted");
      // Old pods, a rollout and a restart that is pending, all at once.
      await write("3", names.slice(-1));
      await expectPass("deferred", "--cooldown=1h");
    });
    await fc.assert(property, runs(8));
  },
);
