import { kubeletScenarios } from "../support/kubelet-scenarios.ts";
import { appContainer, killApp, seenBy } from "./support/app.ts";
import { test } from "./support/fixtures.ts";

test.for(Object.keys(kubeletScenarios))("%s", (name, { ns }) =>
  kubeletScenarios[name]!({
    ns,
    container: appContainer,
    valueIn: async (pod) => (await seenBy(ns, pod)).value,
    kill: (pod) => killApp(ns, pod),
  }),
);
