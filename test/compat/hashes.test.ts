import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { templateIn } from "../cluster/core/kinds/builders.ts";
import { objectsIn } from "../cluster/strategies/git/fleet.ts";
import { configMap } from "../support/objects.ts";
import { passArgs, restamp } from "../support/restamp.ts";
import { test } from "../support/sandbox.ts";
import { auto, web } from "../support/scenario.ts";
import hashes from "./fixtures/hashes.json" with { type: "json" };

const cwd = join(import.meta.dirname, "fixtures");
const stdin = readFileSync(join(cwd, "manifests.yaml"));

// A different hash or token for the same input would roll every workload that carries one.
describe("for the same input as the first release, Restamp", () => {
  test.for(Object.entries(hashes.gitHashes))("writes the recorded git-hash for %s", async ([command, recorded]) => {
    const { code, stdout, stderr } = await restamp(command.split(" "), { cwd, stdin });
    expect(code, stderr).toBe(0);

    const workloads = objectsIn(stdout).filter(({ spec }) => spec?.template ?? spec?.jobTemplate);
    const written = workloads.map((each) => [
      each.metadata.name,
      templateIn(each).metadata?.annotations["restamp.io/git-hash"],
    ]);
    expect(Object.fromEntries(written)).toEqual(recorded);
  });

  test("writes the recorded tokens, as an annotation and as a variable", async ({ ns }) => {
    const env = [{ name: "A", valueFrom: { configMapKeyRef: { name: "narrow", key: "a" } } }];
    const sources = (value: string) => ["app", "narrow"].map((name) => configMap(name, { a: value, b: "é" }));
    const templateAfter = async (value: string, ...args: string[]) => {
      await ns.apply(...sources(value));
      await restamp([...passArgs(ns), "--trust-pod-age=false", ...args]);
      return (await ns.rolledOut("Deployment", "web")).spec.template;
    };
    await ns.apply(...sources("1"), web({ annotations: auto, container: { env } }));
    await templateAfter("1");

    expect((await templateAfter("2")).metadata.annotations).toEqual(hashes.tokens.annotations);
    const { spec } = await templateAfter("3", "--reload-strategy=env-vars");
    expect(spec.containers[0].env).toEqual([...env, hashes.tokens.variable]);
  });
});
