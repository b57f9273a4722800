import { readFile, writeFile } from "node:fs/promises";
import { describe, expect, inject } from "vitest";
import { test } from "../../support/client.ts";
import { deployment, secret } from "../../support/objects.ts";
import { answer, before, type Fault, loseReply, type Match, reset, stall, to, truncate } from "../../support/proxy.ts";
import { passArgs, reconcile, reportOf, spawnRestamp } from "../../support/restamp.ts";
import { eventually } from "../../support/sandbox.ts";
import { adopt, app, auto, rollouts, running, stampOf, tokenOf, web } from "../../support/scenario.ts";

const through = (ns, { kubeconfig }) => ({ name: ns.name, kubeconfig });
const consumers = (count: number, options = {}) =>
  Array.from({ length: count }, (_, index) =>
    deployment(`app-${index}`, { annotations: auto, envFrom: ["ConfigMap/app"], ...options }),
  );

const steps: Record<string, Match> = {
  "the list of workloads": to("GET", "/deployments"),
  "the read of a source": to("GET", "/configmaps/app"),
  "the list of revisions": to("GET", "/replicasets"),
  "the list of pods": to("GET", "/pods"),
  "the patch": to("PATCH", "/deployments/web"),
  "the Lease": to("PUT", "/leases/restamp"),
};

const faults: Record<string, Fault> = {
  "a 429": answer(429, { headers: { "retry-after": "0" } }),
  "a 500": answer(500),
  "a truncated body": truncate(),
  "a body that ends early": truncate("end"),
  "a reset connection": reset,
  "a lost reply": loseReply,
};

async function expectOneRestart(ns) {
  expect(await rollouts(ns)).toBe(2);
  expect(await running(ns)).toEqual(["B"]);
  expect(await tokenOf(ns)).toMatch(/-1$/);
}

describe("a change is applied once, and reported, through", () => {
  test.for(Object.keys(faults))("%s at every step of the pass", async (fault, { ns, proxy }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.apply(app("B"));
    const hit = new Set<string>();
    for (const [step, match] of Object.entries(steps)) {
      proxy.intercept(match, (exchange) => (hit.add(step), faults[fault]!(exchange)));
    }

    const report = await reconcile(through(ns, proxy));
    expect(report).toMatchObject({ code: 0, outcomes: { web: "restarted" } });
    expect(hit).toEqual(new Set(Object.keys(steps)));
    await expectOneRestart(ns);
  });

  test("a 409 on the patch", async ({ ns, proxy }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.apply(app("B"));
    proxy.intercept(steps["the patch"]!, answer(409), 3);

    expect((await reconcile(through(ns, proxy))).outcomes).toEqual({ web: "restarted" });
    await expectOneRestart(ns);
  });

  test("a stalled connection", async ({ ns, proxy }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.apply(app("B"));
    proxy.intercept(steps["the read of a source"]!, stall);

    expect((await reconcile(through(ns, proxy))).outcomes).toEqual({ web: "restarted" });
    await expectOneRestart(ns);
  });

  test("a 410 in the middle of a list, whose first page is then discarded", async ({ ns, proxy }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.apply(app("B"));
    const stalePage = {
      kind: "DeploymentList",
      metadata: { continue: "expired" },
      items: [await ns.get("Deployment", "web")],
    };
    proxy.intercept(steps["the list of workloads"]!, answer(200, { body: stalePage }));
    proxy.intercept(steps["the list of workloads"]!, answer(410));

    expect((await reconcile(through(ns, proxy))).summary).toEqual({ restarted: 1 });
    expect(proxy.requests.filter(({ status }) => status === 410)).toHaveLength(1);
    await expectOneRestart(ns);
  });

  test("a token that expires during the pass", async ({ ns, proxy }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.apply(app("B"), { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "short-lived" } });
    await ns.grant("short-lived", [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }]);
    const [tokenFile, kubeconfig] = [`${proxy.kubeconfig}.token`, `${proxy.kubeconfig}.rotating`];
    await writeFile(tokenFile, await ns.tokenOf("short-lived"));
    const config = JSON.parse(await readFile(proxy.kubeconfig, "utf8"));
    config.users[0].user = { tokenFile };
    await writeFile(kubeconfig, JSON.stringify(config));

    const expired = `Bearer ${await readFile(tokenFile, "utf8")}`;
    proxy.intercept(
      steps["the list of pods"]!,
      before(() => writeFile(tokenFile, ns.cluster.token)),
    );
    const refuse: Fault = (exchange) =>
      (exchange.request.headers.authorization === expired ? answer(401) : before(() => {}))(exchange);
    proxy.intercept(steps["the patch"]!, refuse, Infinity);

    expect((await reconcile({ name: ns.name, kubeconfig })).outcomes).toEqual({ web: "restarted" });
    expect(proxy.requests.filter(({ status }) => status === 401)).not.toEqual([]);
    await expectOneRestart(ns);
  });

  test.for([3_600_000, -3_600_000])("a local clock that is off by %i ms", async (offset, { ns }) => {
    await adopt(ns, [app("A"), web()]);
    await ns.apply(app("B"));
    const shim = `const Real = Date; globalThis.Date = class extends Real {
      constructor(...args) { super(...(args.length ? args : [Real.now() + ${offset}])); }
      static now() { return Real.now() + ${offset}; }
    };`;
    const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(shim)}` };

    const result = await spawnRestamp(inject("bin"), [...passArgs(ns), "--settle", "1s"], { env }).done;
    expect(reportOf(result).outcomes).toEqual({ web: "restarted" });
    expect(Math.abs((await stampOf(ns)).recordedAt - Date.now())).toBeLessThan(600_000);
    expect((await reconcile(ns, "--lock-timeout", "1s")).outcomes).toEqual({ web: "current" });
    await expectOneRestart(ns);
  });
});

describe("a fault that lasts fails the workload, writes nothing, and loses nothing:", () => {
  test.for([
    ["a 404 that is not the API server's", "the read of a source", answer(404, { body: "<h1>Not Found</h1>" })],
    ["a 500", "the list of pods", answer(500)],
    ["a 409", "the patch", answer(409)],
  ] as const)("%s on %s", async ([, step, fault], { ns, proxy }) => {
    await adopt(ns, [app("A"), web({ container: { envFrom: [{ configMapRef: { name: "app", optional: true } }] } })]);
    const stamp = await stampOf(ns);
    await ns.apply(app("B"));
    proxy.intercept(steps[step]!, fault, Infinity);

    expect(await reconcile(through(ns, proxy))).toMatchObject({ code: 1, outcomes: { web: "failed" } });
    expect(await stampOf(ns)).toEqual(stamp);
    expect((await reconcile(ns)).outcomes).toEqual({ web: "restarted" });
    await expectOneRestart(ns);
  });
});

test("an admission policy that rejects one workload stops no other, and uses none of the rollout budget", async ({
  ns,
}) => {
  await adopt(ns, [app("A"), ...consumers(2)]);
  const [apiVersion, metadata] = ["admissionregistration.k8s.io/v1", { name: ns.name }];
  const matchConstraints = {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": ns.name } },
    resourceRules: [{ apiGroups: ["apps"], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["deployments"] }],
  };
  const validations = [{ expression: "object.metadata.name != 'app-0'", message: "app-0 is frozen" }];
  await ns.apply(
    { apiVersion, kind: "ValidatingAdmissionPolicy", metadata, spec: { matchConstraints, validations } },
    {
      apiVersion,
      kind: "ValidatingAdmissionPolicyBinding",
      metadata,
      spec: { policyName: ns.name, validationActions: ["Deny"] },
    },
    app("B"),
  );
  const touch = () => ns.patch("Deployment", "app-0", { metadata: { labels: { probe: "yes" } } });
  await eventually(() => expect(touch()).rejects.toThrow("frozen"));

  const report = await reconcile(ns, "--max-rollouts", "1");
  expect(report).toMatchObject({ code: 1, outcomes: { "app-0": "failed", "app-1": "restarted" } });
  expect(report.row("app-0").reason).toContain("app-0 is frozen");

  await ns.delete("ValidatingAdmissionPolicyBinding", ns.name);
  await ns.delete("ValidatingAdmissionPolicy", ns.name);
  await eventually(touch);
  expect((await reconcile(ns)).outcomes).toEqual({ "app-0": "restarted", "app-1": "current" });
});

test("after kill -9 among many restarts, the next pass takes over the Lease and restarts exactly the rest", async ({
  ns,
  proxy,
}) => {
  const fleet = consumers(8, { envFrom: ["Secret/db"] });
  await adopt(ns, [secret("db", { password: "1" }), ...fleet]);
  await ns.apply(secret("db", { password: "2" }));
  const isPatch: Match = ({ method, path }) => method === "PATCH" && path.includes("/deployments/");
  proxy.intercept(
    isPatch,
    before(() => {}),
    3,
  );
  proxy.intercept(isPatch, stall, Infinity);

  const doomed = spawnRestamp(inject("bin"), passArgs(through(ns, proxy)));
  await eventually(() => expect(proxy.requests.filter((each) => isPatch(each) && each.status === 200)).toHaveLength(3));
  doomed.child.kill("SIGKILL");
  await doomed.done;

  expect((await ns.get("Lease", "restamp")).spec.holderIdentity).toBeTruthy();
  expect((await reconcile(ns)).summary).toEqual({ restarted: 5, current: 3 });
  for (const { metadata } of fleet) expect(await rollouts(ns, metadata.name)).toBe(2);
});
