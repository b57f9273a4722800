import { beforeAll, expect } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { configMap, podTemplate } from "../../support/objects.ts";
import { app, auto } from "../../support/scenario.ts";
import { loopArgs, test } from "../runner/running.ts";
import { adoptPinned, consumer, installPolicy, pinned, untilServing, versionsKept } from "./pinned.ts";

beforeAll(installPolicy, 120_000);

const isOfTables = ({ method, path }) => method === "GET" && path.endsWith("/pintables");

test("the loop keeps the pins between passes, and still makes a lost version again", async ({ ns, proxy, run }) => {
  await adoptPinned(ns, [app("A"), consumer("web")]);
  const loop = await run([...loopArgs({ ...ns, kubeconfig: proxy.kubeconfig }), "--pin"]);
  await loop.ready();
  // A new label wakes a pass and changes no pin.
  const wake = async (label: string) => {
    const passes = await loop.passes();
    await ns.patch("ConfigMap", "app", { metadata: { labels: { label } } });
    await eventually(async () => expect(await loop.passes()).toBeGreaterThan(passes!));
  };
  let nth = 0;
  await eventually(async () => {
    const from = proxy.requests.length;
    await wake(`n${nth++}`);
    expect(proxy.requests.slice(from).filter(isOfTables)).toEqual([]);
  });

  const [{ metadata }] = await versionsKept(ns);
  await ns.delete("ConfigMap", metadata.name);
  await eventually(() => ns.get("ConfigMap", metadata.name));
});

test.for(["the same", "another"])(
  "the loop builds on the pins that %s install wrote between its passes",
  async (which, { ns, run }) => {
    const home = which === "another" ? await ns.sibling() : ns;
    const second = consumer("second", { envFrom: ["ConfigMap/second"], labels: { by: "hand" } });
    await adoptPinned(ns, [app("A"), consumer("web")]);
    const loop = await run([...loopArgs(ns), "--pin", "--workload-selector", "!by"]);
    await eventually(async () => expect(await loop.passes()).toBeGreaterThan(0));
    await ns.apply(configMap("second", { value: "1" }), second);
    await ns.rolledOut("Deployment", "second");
    await pinned(ns, "--workload-selector", "by", "--state-namespace", home.name);

    await ns.apply(app("B"));
    await untilServing(ns, "web", ["B"]);
    expect(Object.keys((await ns.get("PinTable", "restamp")).workloads).sort()).toEqual([
      "Deployment/second",
      "Deployment/web",
    ]);
    expect(loop.output.stderr).not.toMatch(/not pinned|modified/);
    expect((await ns.pods("web"))[0].spec.containers[0].envFrom[0].configMapRef.name).toMatch(/^app-restamp-/);
  },
);

test("a CronJob's pin moves with no tick once a workload in another namespace has proven the version", async ({
  ns,
  run,
}) => {
  const other = await ns.sibling();
  const { spec } = podTemplate("task", { envFrom: ["ConfigMap/app"] });
  const jobTemplate = { spec: { template: { spec: { ...spec, restartPolicy: "Never" } } } };
  const metadata = { name: "task", annotations: auto };
  await other.apply(app("A"), {
    apiVersion: "batch/v1",
    kind: "CronJob",
    metadata,
    spec: { schedule: "0 0 29 2 *", jobTemplate },
  });
  const flags = ["-n", other.name, "--canary", "1", "--soak", "5s"];
  await adoptPinned(ns, [app("A"), consumer("web")], ...flags);
  const pins = async () => (await other.get("PinTable", "restamp")).revisions;
  const before = await pins();
  await (await run([...loopArgs(ns), "--pin", ...flags])).ready();

  await ns.apply(app("B"));
  await untilServing(ns, "web", ["B"]);
  await other.apply(app("B"));
  await eventually(async () => expect(await pins()).not.toEqual(before));
});
