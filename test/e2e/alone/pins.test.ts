import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { inProject } from "../../../scripts/files.ts";
import { configMap } from "../../support/objects.ts";
import { untilPinsWork } from "../../support/pins.ts";
import { app, killApp, untilSeen } from "../support/app.ts";
import { eventually, test } from "../support/fixtures.ts";
import { adopted, installChart } from "../support/install.ts";

// The policy and its resource belong to the whole cluster, and the test ends by removing them.
test("with pins, a bad edit heals by itself, reaches no other workload, and Restamp can be removed", async ({
  ns,
  cli,
  newNamespace,
}) => {
  const names = ["recreate", "stateful", "daemon", "web"];
  const allSee = (value: string) => Promise.all(names.map((name) => untilSeen(ns, name, [value])));
  const edit = (value: string) => ns.apply(configMap("app", { value }));
  const deletePods = async (...apps: string[]) => {
    for (const name of apps) for (const pod of await ns.pods(name)) await ns.delete("Pod", pod.metadata.name);
  };
  const annotations = { "reloader.stakater.com/auto": "true", "restamp.io/canary": "true" };
  const mounted = {
    container: { volumeMounts: [{ name: "config", mountPath: "/config" }] },
    pod: { volumes: [{ name: "config", configMap: { name: "app" } }] },
  };
  await edit("1");
  await ns.apply(
    app("recreate", { probe: true, annotations, spec: { strategy: { type: "Recreate" } } }),
    app("stateful", { probe: true, kind: "StatefulSet" }),
    app("daemon", { probe: true, kind: "DaemonSet" }),
    app("web", { probe: true, ...mounted }),
  );
  await allSee("1");

  const home = await newNamespace();
  const env = { RESTAMP_CANARY: undefined, RESTAMP_SOAK: "5s" };
  const release = await installChart(home, { watch: [ns], env, values: { pin: true } });
  await untilPinsWork(await newNamespace(), eventually);
  await adopted(ns, "web");
  await eventually(async () => expect(Object.keys((await ns.get("PinTable", "restamp")).revisions)).toHaveLength(4));
  const restamp = async (...args: string[]) => {
    const variables = { RESTAMP_STATE_NAMESPACE: home.name, RESTAMP_CANARY: undefined, RESTAMP_SOAK: undefined };
    const { code, stdout, stderr } = await cli.start(args, { env: variables }).done;
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  };

  // The drain comes before Restamp has seen the edit, and a container of an unpinned pod restarts in place.
  await edit("crash");
  await deletePods("stateful", "web");
  await killApp(ns, (await ns.pods("daemon"))[0]!);
  await eventually(async () => expect((await ns.list("Event")).map(({ reason }) => reason)).toContain("RolledBack"));
  await allSee("1");
  await untilSeen(ns, "web", ["1"], "/config/value");
  for (const [kind, name] of [
    ["StatefulSet", "stateful"],
    ["DaemonSet", "daemon"],
    ["Deployment", "web"],
  ]) {
    expect(await ns.revisions(kind!, name!), name).toHaveLength(1);
  }
  expect(await restamp("versions", "configmap/app")).toMatch(/present.*halted/);

  await edit("wrong");
  await allSee("wrong");
  await restamp("rollback", "configmap/app");
  await allSee("1");

  await edit("2");
  await allSee("2");
  await ns.rolledOut("Deployment", "web");
  await ns.kubectl(["rollout", "undo", "deployment/web"]);
  await untilSeen(ns, "web", ["1"]);

  await home.helm(["uninstall", release, "--wait"]);
  const removal = readFileSync(inProject("docs/pins.md"), "utf8").split("## Removing Restamp")[1]!;
  const steps = [...removal.matchAll(/^kubectl -n shop (.*)$/gm)].map(([, args]) => args!.split(" "));
  expect(steps).toHaveLength(3);
  for (const step of steps) await ns.kubectl(step);
  expect(await ns.list("ConfigMap", "restamp.io/version")).toEqual([]);
  await deletePods(...names);
  await allSee("2");
});
