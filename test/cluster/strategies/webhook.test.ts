import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { expect, type TestContext } from "vitest";
import { deployment } from "../../support/objects.ts";
import { passArgs, reconcile, restamp } from "../../support/restamp.ts";
import { test } from "../../support/sandbox.ts";
import { adopt, app, auto, stampOf, tokenOf, web } from "../../support/scenario.ts";

/** `answer` gives the status of each reply. */
async function receiver(onTestFinished: TestContext["onTestFinished"], answer = async () => 200) {
  const posts: { url?: string; authorization?: string; body: any }[] = [];
  const server = createServer(async (request, response) => {
    posts.push({ url: request.url, authorization: request.headers.authorization, body: await json(request) });
    response.writeHead(await answer(), { location: "/elsewhere" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `http://bot:hunter2%40@127.0.0.1:${(server.address() as AddressInfo).port}/hunter2?key=hunter2`;
  return { posts, server, flags: ["--webhook-url", url, "--log-level=debug"] };
}

test("one change is one POST that names its workloads, and restarts nothing", async ({ ns, onTestFinished }) => {
  const { posts, flags } = await receiver(onTestFinished);
  await adopt(ns, [app("1"), web(), deployment("api", { annotations: auto, envFrom: ["ConfigMap/app"] })], ...flags);
  await ns.apply(app("2"));

  expect((await reconcile(ns, ...flags, "--dry-run")).summary).toEqual({ notified: 2 });
  expect(posts).toEqual([]);
  const report = await reconcile(ns, ...flags, "--max-rollouts=1");
  expect(report.summary).toEqual({ notified: 2 });
  expect(report.stdout + report.stderr).not.toContain("hunter2");
  expect((await reconcile(ns, ...flags)).summary).toEqual({ current: 2 });

  const workloads = ["api", "web"].map((name) => ({ kind: "Deployment", namespace: ns.name, name }));
  expect(posts).toEqual([
    {
      url: "/hunter2?key=hunter2",
      authorization: `Basic ${btoa("bot:hunter2@")}`,
      body: { webhook: "update successful", namespace: ns.name, sources: ["ConfigMap/app"], workloads },
    },
  ]);
  expect(await tokenOf(ns)).toBeUndefined();
});

test("the stamp is updated only after a 2xx, and no failure shows the URL", async ({ ns, onTestFinished }) => {
  const statuses = [403, 307, 204];
  const { posts, flags } = await receiver(onTestFinished, async () => statuses.shift()!);
  const gone = await receiver(onTestFinished);
  await once(gone.server.close(), "close");
  await adopt(ns, [app("1"), web()]);
  const stamp = await stampOf(ns);
  await ns.apply(app("2"));

  for (const [args, cause] of [
    [gone.flags, "ECONNREFUSED"],
    [flags, "403"],
    [flags, "307"],
  ] as const) {
    const report = await reconcile(ns, ...args);
    expect([report.code, report.outcomes.web]).toEqual([1, "failed"]);
    expect(report.row("web").reason).toContain(cause);
    expect(report.stdout + report.stderr).not.toMatch(/hunter2|127\.0\.0\.1:\d+\/h/);
    expect(await stampOf(ns)).toEqual(stamp);
  }
  expect((await reconcile(ns, ...flags)).outcomes.web).toBe("notified");
  expect(posts).toHaveLength(3);
});

test("a conflict on the stamp does not POST the change again", async ({ ns, onTestFinished }) => {
  const { posts, flags } = await receiver(onTestFinished, async () => {
    await ns.patch("Deployment", "web", { metadata: { labels: { seen: String(posts.length) } } });
    return 200;
  });
  await adopt(ns, [app("1"), web()]);
  await ns.apply(app("2"));

  expect((await reconcile(ns, ...flags)).outcomes.web).toBe("notified");
  expect((await reconcile(ns, ...flags)).outcomes.web).toBe("current");
  expect(posts).toHaveLength(1);
});

test("a pass that is told to stop during a POST still records it, also after a conflict", async ({
  ns,
  onTestFinished,
}) => {
  const stop = new AbortController();
  const { posts, flags } = await receiver(onTestFinished, async () => {
    stop.abort();
    await ns.patch("Deployment", "web", { metadata: { labels: { seen: "yes" } } });
    return 200;
  });
  await adopt(ns, [app("1"), web()]);
  await ns.apply(app("2"));

  await restamp([...passArgs(ns), ...flags], { signal: stop.signal });
  expect((await reconcile(ns, ...flags)).outcomes.web).toBe("current");
  expect(posts).toHaveLength(1);
});
