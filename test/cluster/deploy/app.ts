import { expect } from "vitest";
import { configMap, deployment, type Metadata, secret } from "../../support/objects.ts";
import { eventually, type Sandbox } from "../../support/sandbox.ts";

export const auto = { "reloader.stakater.com/auto": "true" };

/** The Deployment `web`, running on a ConfigMap and a Secret of that name. */
export async function deployApp(ns: Sandbox, { labels, annotations }: Metadata = {}): Promise<void> {
  const envFrom = ["ConfigMap/web", "Secret/web"];
  await ns.apply(
    configMap("web", { LEVEL: "old" }),
    secret("web", { TOKEN: "first" }),
    deployment("web", { labels, annotations: { ...auto, ...annotations }, envFrom }),
  );
  await ns.rolledOut("Deployment", "web");
}

export function stamped(ns: Sandbox, name = "web", kind = "Deployment"): Promise<void> {
  return eventually(async () =>
    expect((await ns.get(kind, name)).metadata.annotations).toHaveProperty(["restamp.io/stamp"]),
  );
}

export function changeConfig(ns: Sandbox, name = "web"): Promise<unknown> {
  return ns.patch("ConfigMap", name, { data: { LEVEL: "new" } });
}

export async function expectRestarted(ns: Sandbox): Promise<void> {
  expect(await ns.startedWith("web", "ConfigMap/web")).toEqual([{ LEVEL: "new" }]);
}

/** What a running loop should do for the app: adopt it, and restart it after a change and say so. */
export async function driftUnderLoop(ns: Sandbox): Promise<void> {
  await stamped(ns);
  await changeConfig(ns);
  await eventually(() => expectRestarted(ns));
  await eventually(async () => expect((await ns.list("Event")).map(({ reason }) => reason)).toContain("Reloaded"));
}
