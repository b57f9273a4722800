import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { deployment, secret } from "../../../support/objects.ts";
import { answer, before, startProxy, to } from "../../../support/proxy.ts";
import { passArgs, reportOf, restamp, start } from "../../../support/restamp.ts";
import { eventually } from "../../../support/sandbox.ts";
import { app, auto, deploy, rollouts, running, stampOf, tokenOf, web } from "../../../support/scenario.ts";
import { env } from "../../../unit/repo/manifests/folder.ts";
import { anyWorkload } from "../../core/kinds/builders.ts";
import { gitToken, test } from "./fleet.ts";

const named = (name: string) => deployment(name, { annotations: auto, envFrom: ["ConfigMap/app"] });

test("a rotated Secret gives one commit, one rollout when that is applied, and no further write", async ({
  ns,
  fleet,
}) => {
  await fleet.adopt([secret("db", { PASSWORD: "first" })], [web({ envFrom: ["Secret/db"] })]);
  const adopted = await stampOf(ns);
  await ns.apply(secret("db", { PASSWORD: "hunter2" }));

  expect((await fleet.pass(...fleet.unreachable, "--dry-run")).outcomes.web).toBe("committed");
  expect((await fleet.pass()).row("web")).toMatchObject({
    outcome: "committed",
    reason: expect.stringMatching(/^Secret\/db changed; pushed [0-9a-f]{12} to main$/),
    changed: ["Secret/db"],
  });
  const { generation } = (await ns.get("Deployment", "web")).metadata;
  expect((await fleet.pass(...fleet.unreachable)).row("web")).toMatchObject({
    outcome: "deferred",
    reason: expect.stringContaining("awaits a sync"),
  });
  expect((await ns.get("Deployment", "web")).metadata.generation).toBe(generation);
  expect([(await stampOf(ns)).hash, await rollouts(ns)]).toEqual([adopted.hash, 1]);

  await fleet.sync();
  expect(await rollouts(ns)).toBe(2);
  expect((await fleet.pass(...fleet.unreachable)).row("web")).toMatchObject({
    outcome: "restamped",
    reason: "the commit for Secret/db has arrived; it has rolled out",
  });
  const settled = await ns.get("Deployment", "web");
  expect((await fleet.pass(...fleet.unreachable)).row("web").reason).toBe("nothing changed");
  expect((await ns.get("Deployment", "web")).metadata.generation).toBe(settled.metadata.generation);

  expect(await ns.startedWith("web", "Secret/db")).toEqual([{ PASSWORD: "hunter2" }]);
  expect(settled.spec.template.metadata.annotations).toEqual({ [gitToken]: `${(await stampOf(ns)).hash}-1` });
  expect(await fleet.commits()).toHaveLength(1);
  const shown = await fleet.git("show");
  expect(shown).toContain(`- ${ns.name}/Deployment/web: Secret/db changed`);
  expect(shown).not.toMatch(new RegExp(`hunter2|${btoa("hunter2")}`));
});

test("status and explain show an unsynced commit without reading Git, and an overdue one is stale", async ({
  ns,
  fleet,
}) => {
  await fleet.adopt([app("1")], [web()]);
  await ns.apply(app("2"));
  expect((await fleet.pass()).row("web").reason).toContain("pushed");

  for (const command of [["status"], ["explain", "Deployment/web"]]) {
    const args = [...command, "--kubeconfig", ns.kubeconfig, "-n", ns.name, ...fleet.unreachable];
    expect((await restamp(args)).stdout).toContain("awaits a sync");
  }
  await ns.nextSecond();
  expect((await fleet.pass("--rollout-timeout=1ms")).row("web")).toMatchObject({
    outcome: "stale",
    reason: expect.stringContaining("has not reached the cluster"),
  });
  expect(await fleet.commits()).toHaveLength(1);
});

test("a push that loses a race is made again on top of the winner's", async ({ ns, fleet }) => {
  await fleet.adopt([app("1")], [web()]);
  await fleet.commit({ "cluster/apps.yaml": `# Theirs.\n${fleet.read("cluster/apps.yaml")}` }, "Compete");
  await fleet.git("push", fleet.bare, "main:rival");
  const hook = "#!/bin/sh\nrm hooks/pre-receive\nenv -u GIT_QUARANTINE_PATH git update-ref refs/heads/main rival\n";
  writeFileSync(join(fleet.bare, "hooks", "pre-receive"), hook, { mode: 0o755 });
  await ns.apply(app("2"));

  expect((await fleet.pass()).outcomes.web).toBe("committed");
  expect(await fleet.commits()).toEqual(["Compete", `Restart ${ns.name}/Deployment/web`]);
  await fleet.pull();
  expect(fleet.read("cluster/apps.yaml")).toMatch(/^# Theirs\.[^]*git-restart/);
});

test.for(["before", "after"])(
  "a stamp lost after the push costs no second commit, %s the sync",
  async (when, { ns, fleet }) => {
    await fleet.adopt([app("1")], [web()]);
    await ns.apply(app("2"));
    const proxy = await startProxy(ns.cluster, ns.kubeconfig);
    proxy.intercept(to("PATCH", "/deployments/web"), answer(403));
    expect((await fleet.pass("--kubeconfig", proxy.kubeconfig)).outcomes.web).toBe("failed");
    await proxy.close();

    if (when === "before") expect((await fleet.pass()).row("web").reason).toContain("already has its token");
    await fleet.sync();
    expect((await fleet.pass()).row("web").reason).toContain("the commit for ConfigMap/app has arrived");
    expect([(await fleet.commits()).length, await rollouts(ns), await running(ns)]).toEqual([1, 2, ["2"]]);
  },
);

test.for([
  ["recurs", ["1", "sync", "pass", "2"], "2"],
  ["is taken back after the sync", ["sync", "1", "pass"], "1"],
] as const)(
  "a change whose stamp was lost after the push is not missed if it %s",
  async ([, steps, last], { ns, fleet }) => {
    await fleet.adopt([app("1")], [web()]);
    await ns.apply(app("2"));
    const proxy = await startProxy(ns.cluster, ns.kubeconfig);
    proxy.intercept(to("PATCH", "/deployments/web"), answer(403));
    await fleet.pass("--kubeconfig", proxy.kubeconfig);
    await proxy.close();

    for (const step of steps) {
      if (step === "sync") await fleet.sync().then(() => rollouts(ns));
      else if (step === "pass") await fleet.pass();
      else await ns.apply(app(step));
    }
    expect((await fleet.pass()).outcomes.web).toBe("committed");
    await fleet.sync();
    expect([await rollouts(ns), await running(ns)]).toEqual([3, [last]]);
  },
);

test("a token that someone else commits causes no commit", async ({ ns, fleet }) => {
  await ns.apply(app("1"));
  await ns.nextSecond();
  await fleet.adopt([], [web()]);
  await ns.apply(web({ templateAnnotations: { [gitToken]: `${"0".repeat(32)}-7` } }));
  await rollouts(ns);
  expect([(await fleet.pass()).outcomes.web, (await fleet.pass()).outcomes.web]).toEqual(["restamped", "current"]);
});

test("a sync that arrives before the stamp is written causes no second commit", async ({ ns, fleet }) => {
  await fleet.adopt([app("1")], [web()]);
  await ns.apply(app("2"));
  const proxy = await startProxy(ns.cluster, ns.kubeconfig);
  proxy.intercept(
    to("PATCH", "/deployments/web"),
    before(() => fleet.sync()),
  );
  expect((await fleet.pass("--kubeconfig", proxy.kubeconfig)).row("web").reason).toContain("has arrived");
  await proxy.close();
  expect([(await fleet.commits()).length, await rollouts(ns)]).toEqual([1, 2]);
});

test("config that changes again is committed again, and one sync rolls both out", async ({ ns, fleet }) => {
  await fleet.adopt([app("1")], [web()]);
  for (const value of ["2", "3"]) {
    await ns.apply(app(value));
    expect((await fleet.pass("--max-rollouts=1")).outcomes.web).toBe("committed");
  }
  expect((await fleet.pass()).outcomes.web).toBe("deferred");
  await fleet.sync();
  expect((await fleet.pass()).outcomes.web).toBe("restamped");
  expect([(await fleet.commits()).length, await rollouts(ns), await running(ns)]).toEqual([2, 2, ["3"]]);
});

test("when config changes again before the sync, returning to the committed value still restarts", async ({
  ns,
  fleet,
}) => {
  await fleet.adopt([app("1")], [web()]);
  await ns.apply(app("2"));
  expect((await fleet.pass()).row("web").reason).toContain("pushed");
  await ns.apply(app("3"));
  expect((await fleet.pass("--cooldown=1h")).row("web").reason).toContain("cooldown");
  await fleet.sync();
  await rollouts(ns);
  await ns.nextSecond();
  await ns.apply(app("2"));

  expect((await fleet.pass()).outcomes.web).toBe("committed");
  await fleet.sync();
  expect([await rollouts(ns), await running(ns)]).toEqual([3, ["2"]]);
});

test("config that changes back before the sync is not committed again, and is not forgotten", async ({ ns, fleet }) => {
  await fleet.adopt([app("1")], [web()]);
  await ns.nextSecond();
  await ns.apply(app("2"));
  expect((await fleet.pass()).row("web").reason).toContain("pushed");
  await ns.apply(app("1"));
  expect((await fleet.pass()).row("web")).toMatchObject({
    outcome: "restamped",
    reason: expect.stringContaining("will still roll it once"),
  });
  await fleet.sync();
  await rollouts(ns);
  expect((await fleet.pass()).outcomes.web).toBe("current");

  await ns.nextSecond();
  await ns.apply(app("2"));
  expect((await fleet.pass()).outcomes.web).toBe("committed");
});

test("config that changes back after a sync that no pass saw is committed again", async ({ ns, fleet }) => {
  await fleet.adopt([app("1")], [web()]);
  await ns.apply(app("2"));
  expect((await fleet.pass()).row("web").reason).toContain("pushed");
  await fleet.sync();
  await rollouts(ns);
  await ns.apply(app("1"));

  expect((await fleet.pass()).outcomes.web).toBe("committed");
  expect((await fleet.pass()).outcomes.web).toBe("deferred");
  await fleet.sync();
  expect([await rollouts(ns), await running(ns)]).toEqual([3, ["1"]]);
  expect((await fleet.pass()).row("web").reason).toContain("has arrived; it has rolled out");
  expect((await fleet.pass()).row("web").reason).toBe("nothing changed");
});

test("a change that fell before the first pass over a workload is committed once", async ({ ns, fleet }) => {
  await fleet.start({ "cluster/apps.yaml": fleet.placed(web()) });
  await fleet.pass();
  await deploy(ns, app("1"), web());
  await ns.nextSecond();
  await ns.apply(app("2"));

  expect((await fleet.pass()).outcomes.web).toBe("committed");
  expect((await fleet.pass()).outcomes.web).toBe("deferred");
  await ns.kubelet.holdStarts();
  await fleet.sync();
  expect((await fleet.pass()).row("web").reason).toContain("has arrived; its pods are being replaced");
  await ns.kubelet.release();
  await rollouts(ns);
  expect([(await fleet.pass()).outcomes.web, (await fleet.commits()).length]).toEqual(["current", 1]);
});

test("a commit counts against the rollout budget until its rollout is over", async ({ ns, fleet }) => {
  await fleet.adopt([app("1")], ["a", "b", "c"].map(named));
  await ns.apply(app("2"));
  const pass = async () => (await fleet.pass("--max-rollouts=2")).outcomes;

  expect(await pass()).toEqual({ a: "committed", b: "committed", c: "deferred" });
  expect(await pass()).toEqual({ a: "deferred", b: "deferred", c: "deferred" });
  await ns.kubelet.holdStarts();
  await fleet.sync();
  expect(await pass()).toEqual({ a: "restamped", b: "restamped", c: "deferred" });
  expect(await fleet.commits()).toHaveLength(1);
  await ns.kubelet.release();
  await Promise.all([rollouts(ns, "a"), rollouts(ns, "b")]);
  expect(await pass()).toEqual({ a: "current", b: "current", c: "committed" });
});

test.for(["--max-rollouts=1", "--canary=1"])(
  "a commit keeps its place under %s when its stamp conflicts",
  async (pacing, { ns, fleet }) => {
    await fleet.adopt([app("1")], ["a", "b"].map(named));
    await ns.apply(app("2"));
    const proxy = await startProxy(ns.cluster, ns.kubeconfig);
    // Judged again, `a` is both the later of the two and the worse canary.
    const annotations = { "restamp.io/canary": "false" };
    proxy.intercept(
      to("PATCH", "/deployments/a"),
      before(() => ns.patch("Deployment", "a", { metadata: { annotations } })),
    );
    const { outcomes } = await fleet.pass("--kubeconfig", proxy.kubeconfig, "--soak=1m", pacing);
    await proxy.close();
    expect(outcomes).toEqual({ a: "committed", b: "deferred" });
    expect(await fleet.commits()).toEqual([`Restart ${ns.name}/Deployment/a`]);
  },
);

test("a synced rollout that fails halts the rest, until a correction is committed", async ({ ns, fleet }) => {
  await fleet.adopt([app("1")], ["a", "b"].map(named));
  await ns.apply(app("crash"));
  await fleet.pass("--max-rollouts=1");
  await fleet.pass("--max-rollouts=1");
  await fleet.sync();
  await eventually(async () => expect(JSON.stringify(await ns.pods("a"))).toContain("CrashLoopBackOff"));
  for (let seconds = 0; seconds < 2; seconds++) await ns.nextSecond();

  expect((await fleet.pass("--max-rollouts=1")).outcomes).toEqual({ a: "restamped", b: "blocked" });
  await ns.apply(app("3"));
  expect((await fleet.pass()).summary).toEqual({ committed: 2 });
  expect((await fleet.pass()).summary).toEqual({ deferred: 2 });
  await fleet.sync();
  await Promise.all([rollouts(ns, "a"), rollouts(ns, "b")]);
  expect((await fleet.pass()).row("a").reason).toContain("it has rolled out");
});

test("--wait waits for the sync and the rollout, and fails if no sync comes", async ({ ns, fleet }) => {
  await fleet.adopt([app("1")], [web()]);
  await ns.apply(app("2"));
  const waiting = start([...passArgs(ns), ...fleet.flags, "--wait"], { env });
  await eventually(async () => expect((await stampOf(ns)).pending?.commit).toBeDefined());
  await fleet.sync();
  expect(reportOf(await waiting.done)).toMatchObject({ code: 0, outcomes: { web: "committed" } });
  expect(await running(ns)).toEqual(["2"]);

  await ns.nextSecond();
  await ns.apply(app("3"));
  const late = await fleet.pass("--wait", "--rollout-timeout=1ms");
  expect([late.code, late.outcomes.web]).toEqual([1, "committed"]);
  expect(late.row("web").reason).toContain("has not reached the cluster");
});

test("--git-push-branch leaves the cluster's branch alone", async ({ ns, fleet }) => {
  await fleet.adopt([app("1")], [web()]);
  await ns.apply(app("2"));
  expect((await fleet.pass("--git-push-branch=restarts")).row("web").reason).toMatch(/ to restarts$/);
  expect([await fleet.commits(), (await fleet.commits("restarts")).length]).toEqual([[], 1]);
});

test("an outage leaves the stamp untouched, and --git-fallback patch restarts directly", async ({ ns, fleet }) => {
  await fleet.adopt([app("1")], [web()]);
  const stamp = await stampOf(ns);
  await ns.apply(app("2"));

  expect(await fleet.pass(...fleet.unreachable)).toMatchObject({ code: 1, outcomes: { web: "failed" } });
  expect([await stampOf(ns), await tokenOf(ns)]).toEqual([stamp, undefined]);
  expect((await fleet.pass(...fleet.unreachable, "--git-fallback=patch")).row("web")).toMatchObject({
    outcome: "restarted",
    reason: expect.stringContaining("patched directly, because git fetch"),
  });
  expect([await rollouts(ns), await running(ns)]).toEqual([2, ["2"]]);
  expect([(await fleet.pass()).outcomes.web, await fleet.commits()]).toEqual(["current", []]);
});

test("restarts that change no template are made directly, and need no manifest", async ({ ns, fleet }) => {
  const cronJob = anyWorkload("CronJob", "task", {
    annotations: { ...auto, "restamp.io/rerun": "true" },
    envFrom: ["ConfigMap/app"],
  });
  await deploy(ns, app("1"), cronJob, web({ annotations: { ...auto, "restamp.io/strategy": "evict" } }));
  expect((await fleet.pass(...fleet.unreachable)).summary).toEqual({ adopted: 2 });
  await ns.apply(app("2"));
  expect((await fleet.pass(...fleet.unreachable)).summary).toEqual({ restarted: 2 });
  await eventually(async () => expect(await running(ns)).toEqual(["2"]));
  expect(await ns.list("Job")).toHaveLength(1);
});
