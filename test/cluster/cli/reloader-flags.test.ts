import { expect } from "vitest";
import { configMap, deployment } from "../../support/objects.ts";
import { start } from "../../support/restamp.ts";
import { eventually, test } from "../../support/sandbox.ts";
import { auto, deploy, stampOf, tokenOf } from "../../support/scenario.ts";

test("started with Reloader's arguments and variables, it runs the loop and obeys them", async ({ ns }) => {
  const labels = { team: "shop" };
  const envFrom = ["ConfigMap/app"];
  await deploy(
    ns,
    configMap("app", { value: "1" }, { labels }),
    deployment("renamed", { annotations: { "example.com/auto": "true" }, envFrom }),
    deployment("stock", { annotations: auto, envFrom }),
  );
  const args = [
    ...["--log-level=info", '--resource-label-selector="team:shop"', "--ignored-workload-types=jobs,cronjobs"],
    ...["--auto-annotation", "example.com/auto", "--reload-on-create=true", "--sync-after-restart=true"],
  ];
  const own = { RESTAMP_SETTLE: "0s", RESTAMP_METRICS_ADDR: "0" };
  const env = { KUBECONFIG: ns.kubeconfig, KUBERNETES_NAMESPACE: ns.name, ...own };
  const stop = new AbortController();
  const loop = start(args, { env, signal: stop.signal });
  try {
    await eventually(async () => expect(await stampOf(ns, "renamed"), loop.output.stderr).toBeDefined());
    await ns.apply(configMap("app", { value: "2" }, { labels }));
    await eventually(async () => expect(await tokenOf(ns, "renamed")).toBeDefined());
  } finally {
    stop.abort();
  }

  const { code, stderr } = await loop.done;
  expect(code).toBe(0);
  expect(stderr.match(/--sync-after-restart has no effect/g)).toHaveLength(1);
  expect(await stampOf(ns, "stock")).toBeUndefined();
});
