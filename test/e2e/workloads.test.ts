import { expect } from "vitest";
import type { Sandbox } from "../support/namespace.ts";
import { configMap, podTemplate, secret } from "../support/objects.ts";
import { isReady } from "../support/rollout.ts";
import { app, appContainer, seen, seenBy, untilSeen } from "./support/app.ts";
import { eventually, test } from "./support/fixtures.ts";

const settings = (value: string) => configMap("app", { value });
const podUids = async (ns: Sandbox, name: string) => (await ns.pods(name)).map(({ metadata }) => metadata.uid);

test.for(["Deployment", "StatefulSet", "DaemonSet"] as const)(
  "a %s gets a changed variable, in one restart",
  async (kind, { ns, cli }) => {
    await ns.apply(settings("1"), app("web", { kind }));
    // A DaemonSet has a pod for each node.
    await ns.rolledOut(kind, "web");
    const each = (await ns.pods("web")).map(() => "2");
    expect((await cli.reconcile()).outcomes).toEqual({ web: "adopted" });

    await ns.apply(settings("2"));
    expect(new Set(await seen(ns, "web"))).toEqual(new Set(["1"]));
    expect(await cli.reconcile(["--wait"])).toMatchObject({ code: 0, outcomes: { web: "restarted" } });
    await untilSeen(ns, "web", each);
    expect((await cli.reconcile()).outcomes).toEqual({ web: "current" });
    expect(await ns.revisions(kind, "web")).toHaveLength(2);
  },
);

test("a CronJob runs once, with the changed value", async ({ ns, cli }) => {
  const container = appContainer({ once: true });
  const template = podTemplate("report", { envFrom: ["ConfigMap/app"], container, pod: { restartPolicy: "Never" } });
  await ns.apply(settings("1"), {
    apiVersion: "batch/v1",
    kind: "CronJob",
    metadata: { name: "report", annotations: { "reloader.stakater.com/auto": "true", "restamp.io/rerun": "true" } },
    spec: { schedule: "0 0 29 2 *", jobTemplate: { spec: { template } } },
  });
  expect((await cli.reconcile()).outcomes).toEqual({ report: "adopted" });

  await ns.apply(settings("2"));
  expect((await cli.reconcile()).outcomes).toEqual({ report: "restarted" });
  expect((await cli.reconcile()).outcomes).toEqual({ report: "current" });
  await eventually(async () => expect(await ns.list("Job")).toMatchObject([{ status: { succeeded: 1 } }]));
  expect((await seenBy(ns, (await ns.list("Pod"))[0]!)).value).toBe("2");
});

test("a change arrives through a key, a volume, a subPath and a projected volume", async ({ ns, cli }) => {
  const mounting = (volume: object, mount: object = { mountPath: "/config" }) => ({
    container: { volumeMounts: [{ name: "config", ...mount }] },
    pod: { volumes: [{ name: "config", ...volume }] },
  });
  const key = (name: string) => ({
    container: { env: [{ name: "PASSWORD", valueFrom: { secretKeyRef: { name: "login", key: name } } }] },
  });
  const projected = { sources: [{ configMap: { name: "fixed" } }, { secret: { name: "login" } }] };
  const ways: Record<string, [string, object]> = {
    key: ["PASSWORD", key("password")],
    volume: ["/config/password", mounting({ secret: { secretName: "login" } })],
    subpath: ["/config/one", mounting({ configMap: { name: "app" } }, { mountPath: "/config/one", subPath: "value" })],
    projected: ["/config/password", mounting({ projected })],
  };
  const write = (value: string) => ns.apply(settings(value), secret("login", { user: "me", password: value }));
  const allSee = (value: string) =>
    Promise.all(Object.entries(ways).map(([name, [path]]) => untilSeen(ns, name, [value], path)));

  await write("1");
  await ns.apply(
    configMap("fixed", { other: "x" }),
    app("unused-key", { envFrom: [], ...key("user") }),
    ...Object.entries(ways).map(([name, [, options]]) => app(name, { envFrom: [], ...options })),
  );
  await Promise.all([allSee("1"), untilSeen(ns, "unused-key", ["me"], "PASSWORD")]);
  const bystander = await podUids(ns, "unused-key");
  expect((await cli.reconcile()).summary).toEqual({ adopted: 5 });

  await write("2");
  expect(await cli.reconcile(["--wait"])).toMatchObject({ code: 0, summary: { restarted: 4, current: 1 } });
  await allSee("2");
  expect(await podUids(ns, "unused-key")).toEqual(bystander);
});

test("deleting a source takes it from pods that can do without, and spares those that cannot", async ({ ns, cli }) => {
  const container = { envFrom: [{ configMapRef: { name: "app", optional: true } }] };
  await ns.apply(settings("1"), app("optional", { container }), app("required"));
  await Promise.all([untilSeen(ns, "optional", ["1"]), untilSeen(ns, "required", ["1"])]);
  const spared = await podUids(ns, "required");
  expect((await cli.reconcile()).summary).toEqual({ adopted: 2 });

  await ns.delete("ConfigMap", "app");
  expect((await cli.reconcile()).outcomes).toEqual({ optional: "restarted", required: "blocked" });
  await untilSeen(ns, "optional", [undefined]);
  expect(await podUids(ns, "required")).toEqual(spared);
  expect(await seen(ns, "required")).toEqual(["1"]);
});

test("a search by label restarts for a labelled source, and for no other", async ({ ns, cli }) => {
  const plugin = (value: string) => configMap("plugin", { plugin: value }, { labels: { plugins: "portal" } });
  const annotations = { "reloader.stakater.com/search-by-label": "plugins=portal" };
  await ns.apply(
    settings("1"),
    plugin("1"),
    app("portal", { annotations, envFrom: ["ConfigMap/app", "ConfigMap/plugin"] }),
  );
  await untilSeen(ns, "portal", ["1"], "plugin");
  expect((await cli.reconcile()).outcomes).toEqual({ portal: "adopted" });

  await ns.apply(settings("2"));
  expect((await cli.reconcile()).outcomes).toEqual({ portal: "current" });
  await ns.apply(plugin("2"));
  expect((await cli.reconcile()).outcomes).toEqual({ portal: "restarted" });
  await untilSeen(ns, "portal", ["2"], "plugin");
});

test("eviction waits for a disruption budget, and then keeps a pod Ready throughout", async ({ ns, cli }) => {
  const budget = (minAvailable: number) => ({
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name: "web" },
    spec: { minAvailable, selector: { matchLabels: { app: "web" } } },
  });
  const annotations = { "reloader.stakater.com/auto": "true", "restamp.io/strategy": "evict" };
  await ns.apply(settings("1"), app("web", { annotations, replicas: 2, probe: true }), budget(2));
  await untilSeen(ns, "web", ["1", "1"]);
  await eventually(async () => expect((await ns.get("PodDisruptionBudget", "web")).status.currentHealthy).toBe(2));
  expect((await cli.reconcile()).outcomes).toEqual({ web: "adopted" });

  await ns.apply(settings("2"));
  expect((await cli.reconcile()).row("web").reason).toMatch(/disruption ?budget/i);
  expect(await seen(ns, "web")).toEqual(["1", "1"]);

  await ns.apply(budget(1));
  let hasEnded = false;
  const waiting = cli.reconcile(["--wait"]).finally(() => (hasEnded = true));
  let fewestReady = 2;
  await eventually(async () => {
    fewestReady = Math.min(fewestReady, (await ns.pods("web")).filter(isReady).length);
    expect(hasEnded).toBe(true);
  });
  expect((await waiting).code).toBe(0);
  expect(fewestReady).toBe(1);
  await untilSeen(ns, "web", ["2", "2"]);
  expect(await ns.revisions("Deployment", "web")).toHaveLength(1);
});
