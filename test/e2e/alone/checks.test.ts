import { expect } from "vitest";
import { untilPinsWork } from "../../support/pins.ts";
import { untilSeen } from "../support/app.ts";
import { api, deployed, messages, rulesFor, settings, test } from "../support/checked.ts";
import { eventually } from "../support/fixtures.ts";

// The policy behind pins belongs to the whole cluster. Only on its own node can Prometheus run beside the pods.
test.skipIf(process.env.E2E_KUBECONFIG)(
  "a value that answers 500 stops at one workload of eight, and is rolled back",
  async ({ ns, newNamespace, prometheus, cli }) => {
    const [names, home] = [[..."abcdefgh"], await newNamespace()];
    const env = { RESTAMP_CANARY: undefined, RESTAMP_SOAK: undefined };
    const restamp = async (...args: string[]) =>
      (await cli.start([...args, "-n", ns.name, "--state-namespace", home.name], { env }).done).stdout;
    const workloads = names.map((name) => api(name));
    const release = await deployed(ns, home, workloads, { pin: true, rules: rulesFor(prometheus.url) });
    try {
      await untilPinsWork(await newNamespace(), eventually);
      await eventually(async () =>
        expect(Object.keys((await ns.get("PinTable", "restamp")).revisions)).toHaveLength(8),
      );
      await eventually(async () => expect(await restamp("explain", "deploy/a")).toContain("Check errors: pass (0)"));

      await ns.apply(settings("bad"));
      await eventually(async () => expect(await messages(ns, "RolledBack")).toHaveLength(1));
      await Promise.all(names.map((name) => untilSeen(ns, name, ["1"])));
      const reading = "the check errors failed: 1 is over 0.01";
      expect(await restamp("history")).toContain(reading);
      expect((await messages(ns, "RolledBack"))[0]).toContain(reading);
      expect(await messages(ns, "Halted")).toContainEqual(expect.stringContaining(reading));
      const revisions = await Promise.all(names.map(async (name) => (await ns.revisions("Deployment", name)).length));
      expect(revisions.filter((count) => count > 1)).toHaveLength(1);
    } finally {
      await home.helm(["uninstall", release, "--wait"]);
    }
  },
);
