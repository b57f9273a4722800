import { join } from "node:path";
import { expect } from "vitest";
import { deployment } from "../../support/objects.ts";
import { eventually } from "../../support/sandbox.ts";
import { containerOf, find, kustomize } from "../../unit/deploy/render.ts";
import { env, write } from "../../unit/repo/manifests/folder.ts";
import { test } from "../strategies/git/fleet.ts";
import { auto, changeConfig, deployApp, stamped } from "./app.ts";
import { install, startPod } from "./pod.ts";

test("the git component makes the loop commit a restart instead of patching", async ({ ns, fleet }) => {
  const objects = await kustomize("kustomize/overlays/namespaced", { components: ["git"] });
  const manifest = fleet.placed(deployment("web", { annotations: auto, envFrom: ["ConfigMap/web", "Secret/web"] }));
  await Promise.all([install(ns, objects), deployApp(ns), fleet.start({ "clusters/production/web.yaml": [manifest] })]);

  // A local repository stands in for the user's, and a folder for the volume.
  const loop = find(objects, "Deployment");
  const { mountPath } = containerOf(loop).volumeMounts.find(({ name }) => name === "git");
  write(join(fleet.top, mountPath), { identity: "unused", known_hosts: "unused" });
  const mounted = containerOf(loop)
    .env.filter(({ value }) => value?.startsWith(mountPath))
    .map(({ name, value }) => [name, join(fleet.top, value)]);
  const pod = await startPod(ns, loop, { ...env, ...Object.fromEntries(mounted), RESTAMP_GIT_REPO: fleet.bare });

  await pod.during(async () => {
    await stamped(ns);
    await changeConfig(ns);
    await eventually(async () => expect(await fleet.commits()).toHaveLength(1));
  });

  expect(await ns.revisions("Deployment", "web")).toHaveLength(1);
});
