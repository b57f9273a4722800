import { configMap } from "../../support/objects.ts";
import { app, untilSeen } from "../support/app.ts";
import { test } from "../support/fixtures.ts";
import { adopted, installKustomized } from "../support/install.ts";

test("the loop overlay, with every default, delivers a change", async ({ ns, newNamespace }) => {
  await ns.apply(configMap("app", { value: "1" }), app("web"));
  await untilSeen(ns, "web", ["1"]);
  const home = await newNamespace("restamp-system");
  const env = { RESTAMP_CANARY: undefined, RESTAMP_SOAK: undefined };
  await installKustomized(home, { resources: ["kustomize/overlays/loop"], env });
  await adopted(ns, "web");
  await ns.apply(configMap("app", { value: "2" }));
  await untilSeen(ns, "web", ["2"]);
});
