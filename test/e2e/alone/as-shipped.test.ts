import { expect } from "vitest";
import project from "../../../package.json" with { type: "json" };
import { configMap } from "../../support/objects.ts";
import { isReady } from "../../support/rollout.ts";
import { app, logOf, untilSeen } from "../support/app.ts";
import { eventually, test } from "../support/fixtures.ts";
import { adopted, installKustomized, podsOfRestamp } from "../support/install.ts";

test("the loop overlay, with every default, delivers a change from a locked-down pod", async ({ ns, newNamespace }) => {
  await ns.apply(configMap("app", { value: "1" }), app("web"));
  await untilSeen(ns, "web", ["1"]);
  const home = await newNamespace("restamp-system");
  const env = { RESTAMP_CANARY: undefined, RESTAMP_SOAK: undefined };
  await installKustomized(home, { resources: ["kustomize/overlays/loop"], env });
  await adopted(ns, "web");
  await ns.apply(configMap("app", { value: "2" }));
  await untilSeen(ns, "web", ["2"]);

  await eventually(async () => expect((await podsOfRestamp(home)).map(isReady)).toEqual([true]));
  const [pod] = await podsOfRestamp(home);
  const inside = (script: string) => home.kubectl(["exec", pod!.metadata.name, "--", "sh", "-c", `${script} 2>&1`]);
  expect(await inside("id -u")).toBe("1000\n");
  expect(await inside("grep ' / ' /proc/mounts")).toMatch(/ ro,/);
  expect(await inside("restamp --version")).toContain(project.version);
  // What Git mode runs. `ssh -G` connects to nothing, but fails for a uid that has no name.
  expect(await inside("git init -q /tmp/repo && kustomize version && ssh -TG localhost")).toMatch(/^user \w+$/m);

  await inside("kill -TERM 1").catch((error) => expect(error.message).toContain("exit code 137"));
  await eventually(async () => {
    const [{ lastState }] = (await podsOfRestamp(home))[0]!.status.containerStatuses;
    expect(lastState.terminated?.exitCode, await logOf(home, pod!, "restamp")).toBe(0);
  });
});
