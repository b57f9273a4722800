import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { reconcile, restamp } from "../../support/restamp.ts";
import { adopt, app, deploy, rollouts, running, stampOf, web } from "../../support/scenario.ts";
import { loopArgs, test } from "../runner/running.ts";

const optIn =
  'workloads:\n  - match: { names: ["web|shop-.*"] }\n    annotations:\n      reloader.stakater.com/auto: true\n';

async function fileWith(ns, text, name = "rules.yaml") {
  const file = join(await mkdtemp(join(ns.cluster.directory, "rules-")), name);
  await writeFile(file, text);
  return file;
}
async function edit(ns, ...objects) {
  await ns.nextSecond();
  await ns.apply(...objects);
}

describe("a central rule", () => {
  test("restarts nothing when it is added, and then keeps an unannotated workload current", async ({ ns }) => {
    await deploy(ns, app("A"), web({ annotations: {} }));
    await reconcile(ns);
    await edit(ns, app("B"));
    const config = ["--config", await fileWith(ns, optIn)];
    expect((await reconcile(ns, ...config)).row("web")).toMatchObject({
      outcome: "stale",
      reason: expect.stringContaining("suspected"),
    });
    expect(await rollouts(ns)).toBe(1);

    await edit(ns, app("C"));
    expect((await reconcile(ns, ...config, "--wait", "--state-namespace", ns.name)).outcomes).toEqual({
      web: "restarted",
    });
    expect(await running(ns)).toEqual(["C"]);
    expect((await ns.get("Deployment", "web")).metadata.annotations).not.toHaveProperty(["reloader.stakater.com/auto"]);
    const { stdout } = await restamp([
      "explain",
      "deploy/web",
      "--kubeconfig",
      ns.kubeconfig,
      "--state-namespace",
      ns.name,
    ]);
    expect(stdout).toMatch(/reloader.stakater.com\/auto +true +workloads\[0\] at .*:4/);

    const elsewhere = await ns.sibling();
    const doctor = await restamp([
      "doctor",
      "--kubeconfig",
      ns.kubeconfig,
      "--state-namespace",
      ns.name,
      "-n",
      elsewhere.name,
    ]);
    expect(doctor.stdout).toContain("Run doctor without scope flags");
    expect(doctor.stdout).not.toContain("matches nothing");
  });

  test("is taken up by the loop, which keeps the last good rules after a bad edit", async ({ ns, run }) => {
    await deploy(ns, app("A"), web({ annotations: {} }));
    const file = await fileWith(ns, "");
    const loop = await run([...loopArgs(ns), "--config", file]);
    await loop.ready();
    await writeFile(file, optIn);
    await eventually(async () => expect(await stampOf(ns)).toBeDefined());

    await writeFile(file, optIn.replace("names", "nmes"));
    await loop.logged('rules.yaml:2: unknown key "nmes"; did you mean names?');
    expect(await loop.metric("restamp_config_valid")).toBe(0);
    await edit(ns, app("B"));
    await eventually(async () => expect(await running(ns)).toEqual(["B"]));
  });
});

test("--wave takes a workload over without a restart, and follows its extras", async ({ ns }) => {
  const other = await ns.sibling();
  const shared = (value) => configMap("far", { value }, { annotations: { "restamp.io/share-with": ns.name } });
  const annotations = {
    "wave.pusher.com/update-on-config-change": "true",
    "wave.pusher.com/extra-secrets": `${ns.name}/near`,
    "wave.pusher.com/extra-configmaps": `${other.name}/far`,
  };
  await other.apply(shared("A"));
  const objects = [
    app("A"),
    secret("near", { value: "A" }),
    web({ annotations, templateAnnotations: { "wave.pusher.com/config-hash": "x" } }),
  ];
  const flags = ["--wave", "-n", other.name];
  await adopt(ns, objects, ...flags);
  for (const [where, object, id] of [
    [ns, app("B"), "ConfigMap/app"],
    [ns, secret("near", { value: "B" }), "Secret/near"],
    [other, shared("B"), `ConfigMap/${other.name}/far`],
  ]) {
    await edit(where, object);
    expect((await reconcile(ns, ...flags, "--wait")).row("web")).toMatchObject({ outcome: "restarted", changed: [id] });
  }
});

test("a sidecar is fed from three namespaces, by consent alone", async ({ ns }) => {
  const [a, b] = [await ns.sibling(), await ns.sibling()];
  const board = (name, value, shareWith?) =>
    configMap(
      name,
      { value },
      { labels: { dashboard: "1" }, annotations: shareWith && { "restamp.io/share-with": shareWith } },
    );
  const annotations = {
    "reloader.stakater.com/search-by-label": "dashboard",
    "restamp.io/source-namespaces": `${a.name}\n${b.name}`,
  };
  const all = ["-n", `${a.name},${b.name}`];
  const pass = async (flags = all) => (await reconcile(ns, ...flags, "--wait")).row("web");
  await a.apply(board("open", "1", "*"));
  await b.apply(board("private", "1"), board("for-others", "1", "elsewhere"));
  await adopt(ns, [board("own", "1"), deployment("web", { annotations })], ...all);

  await edit(b, board("private", "2"), board("for-others", "2", "elsewhere"));
  expect(await pass()).toMatchObject({ outcome: "current" });
  const explained = await restamp([
    "explain",
    "deploy/web",
    "--kubeconfig",
    ns.kubeconfig,
    "--state-namespace",
    ns.name,
  ]);
  expect(explained.stdout).toContain(`ConfigMap/${a.name}/open`);
  expect(explained.stdout).not.toContain("MATCHES NOTHING");
  expect(explained.stdout + JSON.stringify(await stampOf(ns))).not.toMatch(/private|for-others/);

  await edit(b, board("new", "1", ns.name));
  expect(await pass()).toMatchObject({ outcome: "restarted", changed: [`ConfigMap/${b.name}/new`] });

  await ns.nextSecond();
  await b.kubectl(["annotate", "configmap/private", "restamp.io/share-with=*"]);
  await a.kubectl(["annotate", "configmap/open", "restamp.io/share-with-"]);
  await pass();
  expect(Object.keys((await stampOf(ns)).sources)).toEqual([
    "ConfigMap/own",
    `ConfigMap/${b.name}/new`,
    `ConfigMap/${b.name}/private`,
  ]);
  expect(await rollouts(ns)).toBe(2);

  await b.delete("ConfigMap", "new");
  const blind = await pass(["-n", a.name]);
  expect(blind).toMatchObject({ outcome: "current", reason: expect.stringContaining(`cannot see ${b.name}`) });
  expect(await pass()).toMatchObject({ outcome: "restarted", changed: [`ConfigMap/${b.name}/new`] });
  expect(await rollouts(ns)).toBe(3);
});
