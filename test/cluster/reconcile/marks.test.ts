import { expect } from "vitest";
import { test } from "../../support/client.ts";
import { tolerate } from "../../support/control-plane/api.ts";
import { eventually } from "../../support/eventually.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { answer } from "../../support/proxy.ts";
import { reconcile } from "../../support/restamp.ts";
import { adopt, app, auto, web } from "../../support/scenario.ts";

const other = deployment("other", { annotations: auto, envFrom: ["Secret/login"] });
const login = (password: string) => secret("login", { password });
const isWatch = ({ query }) => query.watch === "true";

/** Gives a function that makes a pass which may trust a mark, and tells which sources it fetched. */
async function marked(ns, proxy, objects = [app("A"), login("1"), web(), other], ...flags: string[]) {
  const pass = async (...args: string[]) => {
    await untilCached(ns);
    const from = proxy.requests.length;
    const all = ["--kubeconfig", proxy.kubeconfig, "--watch", "--log-level", "debug", ...flags, ...args];
    const report = await reconcile(ns, ...all);
    const requests = proxy.requests.slice(from);
    const fetched = requests.flatMap(({ path }) => /\/(?:configmaps|secrets)\/(?!restamp-)(.+)/.exec(path)?.[1] ?? []);
    return { ...report, requests, fetched: [...new Set(fetched)].sort() };
  };
  await adopt(ns, objects, ...flags);
  await untilIdle(pass);
  await ns.nextSecond();
  return pass;
}

/** The test's etcd is too old for a pass to make the API server's cache catch up. */
async function untilCached(ns) {
  for (const plural of ["configmaps", "secrets"]) {
    const list = async (query: string) => (await ns.api.get(`/api/v1/namespaces/${ns.name}/${plural}${query}`)).items;
    await eventually(async () => expect(await list("?resourceVersion=0")).toEqual(await list("")));
  }
}

/** On a busy machine a watch may get no bookmark in time, and its pass then rightly reads everything. */
const wasLate = ({ stderr }) => stderr.includes("ended before it had caught up");
const reading = (report, fetched: string[]) => (wasLate(report) ? expect.arrayContaining(fetched) : fetched);

function untilIdle(pass) {
  return eventually(async () => {
    const report = await pass();
    expect(report.fetched).toEqual([]);
    return report;
  });
}

const leasePath = (ns) => `/apis/coordination.k8s.io/v1/namespaces/${ns.name}/leases/restamp`;

async function rewriteMark(ns, change: (mark: any) => unknown) {
  const [mark] = JSON.parse((await ns.api.get(leasePath(ns))).metadata.annotations["restamp.io/marks"]);
  const annotations = { "restamp.io/marks": JSON.stringify([change(mark)]) };
  await ns.api.patch(leasePath(ns), { metadata: { annotations } });
}

test("an idle pass gets no source and writes only its Lease, and the next reads what was edited", async ({
  ns,
  proxy,
}) => {
  const pass = await marked(ns, proxy);
  await ns.apply(secret("unused", { password: "2" }));
  const idle = await untilIdle(pass);
  expect(idle).toMatchObject({ code: 0, summary: { current: 2 } });
  expect(idle.requests.filter(({ method, path }) => method !== "GET" && path !== leasePath(ns))).toEqual([]);
  for (const { path, accept } of idle.requests.filter(({ path }) => /(configmaps|secrets)$/.test(path)))
    expect(accept, path).toContain("PartialObjectMetadata");

  await ns.apply(app("B"));
  const edited = await pass();
  expect(edited).toMatchObject({ fetched: reading(edited, ["app"]), outcomes: { web: "restarted", other: "current" } });
});

test("a deleted source is noticed, and its workload is read on every pass until it is back", async ({ ns, proxy }) => {
  const pass = await marked(ns, proxy);
  await ns.delete("Secret", "login");
  for (const report of [await pass(), await pass()])
    expect(report).toMatchObject({ fetched: reading(report, ["login"]), outcomes: { other: "blocked" } });
  await ns.apply(login("2"));
  expect((await pass()).outcomes.other).toBe("restarted");
});

test("a new workload and a newly used key have their sources read", async ({ ns, proxy }) => {
  const pass = await marked(ns, proxy, [app("A"), login("1"), configMap("spare", { a: "1" }), web(), other]);
  await ns.apply(deployment("new", { annotations: auto, envFrom: ["ConfigMap/spare"] }));
  const added = await pass();
  expect(added).toMatchObject({ fetched: reading(added, ["spare"]), outcomes: { new: "adopted" } });
  await ns.apply(web({ envFrom: ["ConfigMap/app", "Secret/login"] }));
  expect((await pass()).fetched).toEqual(expect.arrayContaining(["app", "login"]));
});

test("a change in another namespace reaches the workload that shares it", async ({ ns, proxy }) => {
  const home = await ns.sibling();
  const shared = (value: string) => configMap("ca", { value }, { annotations: { "restamp.io/share-with": "*" } });
  await home.apply(shared("1"));
  const annotations = { "configmap.reloader.stakater.com/reload": "ca", "restamp.io/source-namespaces": home.name };
  const pass = await marked(ns, proxy, [deployment("web", { annotations })], "-n", home.name);
  await home.apply(shared("2"));
  await untilCached(home);
  expect(await pass()).toMatchObject({ fetched: ["ca"], outcomes: { web: "restarted" } });
});

test("a namespace that comes into --namespace-selector is read, although nothing in it was written", async ({
  ns,
  proxy,
}) => {
  const later = await ns.sibling();
  await adopt(
    later,
    [app("A"), deployment("late", { annotations: auto, envFrom: ["ConfigMap/app"] })],
    "--state-namespace",
    ns.name,
  );
  await later.nextSecond();
  await later.apply(app("B"));
  const label = ({ name }) => ns.api.patch(`/api/v1/namespaces/${name}`, { metadata: { labels: { in: ns.name } } });
  await label(ns);
  const pass = await marked(ns, proxy, undefined, "-n", later.name, "--namespace-selector", `in=${ns.name}`);
  await label(later);
  expect((await pass()).outcomes.late).toBe("restarted");
});

const doubts = {
  "--resync is due": ({ ns }) => rewriteMark(ns, (mark) => ({ ...mark, readAt: mark.readAt - 30 * 60_000 })),
  "has gone back": ({ ns }) =>
    rewriteMark(ns, (mark) => ({ ...mark, sources: { ...mark.sources, Secret: "99999999" } })),
  "(410)": ({ proxy }) =>
    proxy.intercept(
      isWatch,
      answer(200, { body: { type: "ERROR", object: { kind: "Status", code: 410, message: "(410)" } } }),
    ),
  "(403)": ({ proxy }) =>
    proxy.intercept(isWatch, answer(403, { body: { kind: "Status", code: 403, message: "(403)" } })),
  "ended before it had caught up": ({ proxy }) =>
    proxy.intercept(isWatch, ({ response }) => response.writeHead(200, { "content-type": "application/json" }).end()),
  "has left a mark, since it is damaged": ({ ns }) => rewriteMark(ns, () => "damaged"),
  "has left a mark, since the flags differ": () => ["--resource-label-selector", "!hidden"],
  "has left a mark, since the key is new": ({ ns }) => ns.delete("Secret", "restamp-key").catch(tolerate(404)),
  async "has left a mark, since a pass failed"({ proxy, pass }) {
    proxy.intercept(({ path }) => path.endsWith("/statefulsets"), answer(403));
    expect((await pass()).code).toBe(1);
  },
};

test.for(Object.entries(doubts))("a pass in doubt reads everything: %s", async ([why, arrange], { ns, proxy }) => {
  const pass = await marked(ns, proxy);
  await ns.apply(configMap("unused", { a: "1" }));
  const flags = await arrange({ ns, proxy, pass });
  const doubted = await pass(...(Array.isArray(flags) ? flags : []));
  expect(doubted).toMatchObject({ code: 0, fetched: ["app", "login"] });
  expect(doubted.stderr.split("\n").find((line) => line.includes("reading every source"))).toContain(why.split(",")[0]);
});

test("a dry run and --watch=false read everything, and leave the mark to the next pass", async ({ ns, proxy }) => {
  const pass = await marked(ns, proxy);
  for (const flag of ["--dry-run", "--watch=false"]) {
    const { fetched, requests } = await pass(flag);
    expect([fetched, requests.filter(isWatch)], flag).toEqual([["app", "login"], []]);
  }
  const next = await pass();
  expect(next.fetched).toEqual(reading(next, []));
});
