import { expect } from "vitest";
import { untilSeen } from "./support/app.ts";
import { api, deployed, messages, rulesFor, settings, test } from "./support/checked.ts";
import { eventually } from "./support/fixtures.ts";

// Only on its own node can Prometheus run beside the pods.
test.skipIf(process.env.E2E_KUBECONFIG)(
  "a stopped Prometheus holds the wave with no halt, until it is back",
  async ({ ns, newNamespace, prometheus, cli }) => {
    const home = await newNamespace();
    const status = async () => {
      const args = ["status", "-n", ns.name, "--state-namespace", home.name, "--output", "json"];
      return (await cli.start(args).done).stdout;
    };
    await deployed(ns, home, [api("a"), api("b")], { rules: rulesFor(prometheus.url) });
    await prometheus.stop();
    await ns.apply(settings("2"));
    await eventually(async () => expect(await status()).toContain("Prometheus cannot be reached (ECONNREFUSED)"));
    // Well past the soak, and the three readings that would have made a failure.
    const { rollout } = JSON.parse((await ns.get("Deployment", "a")).metadata.annotations["restamp.io/stamp"]);
    await eventually(() => expect(Date.now()).toBeGreaterThan(rollout.since + 20_000));
    await untilSeen(ns, "b", ["1"]);
    expect(await ns.revisions("Deployment", "b")).toHaveLength(1);
    expect(await messages(ns, "Halted")).toEqual([]);

    await prometheus.start();
    await untilSeen(ns, "b", ["2"]);
  },
);

test("an http check judges a reload, which is reported only once the check has passed", async ({
  ns,
  newNamespace,
}) => {
  const annotations = { "restamp.io/strategy": "signal", "restamp.io/checks": "api" };
  const ping = { name: "api", interval: "1s", http: { port: 8080, path: "/cgi-bin/api" } };
  const values = { allowReload: ["signal"], rules: { checks: [ping] } };
  await deployed(ns, await newNamespace(), [api("a", annotations)], values);
  const [pod] = await ns.pods("a");

  await ns.apply(settings("2"));
  await eventually(async () =>
    expect(await messages(ns, "ReloadedInPlace")).toEqual([expect.stringContaining("passed its checks")]),
  );
  await ns.apply(settings("bad"));
  const reading = `the check api failed: the pod ${pod!.metadata.name} answered HTTP 500 at /cgi-bin/api`;
  await eventually(async () => expect((await messages(ns, "RolloutFailed")).join()).toContain(reading));
  expect(await messages(ns, "ReloadedInPlace")).toHaveLength(1);
});
