import { expect } from "vitest";
import { configMap } from "../../support/objects.ts";
import { before, type Fault, answer, to } from "../../support/proxy.ts";
import { reconcile } from "../../support/restamp.ts";
import { test } from "../../support/client.ts";
import { adopt, rollouts, web } from "../../support/scenario.ts";

const config = (text: string) => configMap("app", { "app.yaml": text });
const isRead = to("GET", "/configmaps/app");

test("a file that no longer parses reaches no pod, and an idle pass reads it only to hash it", async ({
  ns,
  proxy,
}) => {
  await adopt(ns, [config("a: 1"), web()]);
  expect((await reconcile({ name: ns.name, kubeconfig: proxy.kubeconfig })).outcomes).toEqual({ web: "current" });
  expect(proxy.requests.filter(isRead)).toHaveLength(1);

  await ns.nextSecond();
  await ns.apply(config("a: [1"));
  expect((await reconcile(ns)).row("web")).toMatchObject({
    outcome: "blocked",
    reason: expect.stringContaining("no longer parses as YAML"),
  });
  expect(await rollouts(ns)).toBe(1);
  await ns.apply(config("a: [1]"));
  expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
});

test.for(["is rewritten", "cannot be read"])(
  "a value that %s before it is parsed restarts nothing",
  async (how, { ns, proxy }) => {
    await adopt(ns, [config("a: 1"), web()]);
    await ns.nextSecond();
    await ns.apply(config("a: 2"));
    const fault: Fault = how === "is rewritten" ? before(() => ns.apply(config("a: ["))) : answer(403);
    proxy.intercept(
      isRead,
      before(() => undefined),
    );
    proxy.intercept(isRead, fault);
    const { outcomes } = await reconcile({ name: ns.name, kubeconfig: proxy.kubeconfig });
    expect(outcomes).toEqual({ web: how === "is rewritten" ? "blocked" : "deferred" });
    expect(await rollouts(ns)).toBe(1);
  },
);
