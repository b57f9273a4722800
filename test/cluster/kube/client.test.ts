import { describe, expect } from "vitest";
import { isConflict, isForbidden, isNotFound } from "../../../src/kube/errors.ts";
import { at, configMaps, failureOf, secrets, test } from "../../support/client.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { answer, forward, to } from "../../support/proxy.ts";

const deployments = { apiVersion: "apps/v1", plural: "deployments" };
const nameOf = (object) => object.metadata.name;
const empty = (...names) => names.map((name) => configMap(name, {}));
const laterPage = (request) => "continue" in request.query;

describe("reading", () => {
  test("get gives an object, its metadata alone, or undefined when there is none", async ({ ns, api }) => {
    await ns.apply(configMap("app", { greeting: "grüß" }));

    expect(await api.get(at(ns, "app"))).toMatchObject({ data: { greeting: "grüß" } });
    expect(await api.get(at(ns, "app"), { metadataOnly: true })).not.toHaveProperty("data");
    expect(await api.get(at(ns, "absent"))).toBeUndefined();
    expect(await api.get(at(ns, "absent", deployments))).toBeUndefined();
  });

  test("a name cannot address anything but itself", async ({ ns, api, proxy }) => {
    await ns.apply(configMap("app", {}));
    for (const name of ["../secrets/app", "..", "", "%61pp"]) {
      await expect(api.get(at(ns, name))).rejects.toThrow("is not a valid name");
    }
    expect(proxy.requests).toEqual([]);
    expect(await api.get(at(ns, "app?pretty=true"))).toBeUndefined();
  });

  test("a list comes in pages, filtered by the server and reduced by the caller", async ({ ns, api, proxy }) => {
    await ns.apply(...["a", "b", "c"].map((name) => configMap(name, {}, { labels: { in: "yes" } })), ...empty("d"));
    const query = { resource: configMaps, namespace: ns.name, pageSize: 2 };

    expect(await api.list(query, (item) => (nameOf(item) === "b" ? undefined : nameOf(item)))).toEqual(["a", "c", "d"]);
    expect(proxy.requests.map(({ query }) => query.limit)).toEqual(["2", "2"]);
    const selectors = { labelSelector: "in in (yes, no)", fieldSelector: "metadata.name!=a" };
    expect(await api.list({ ...query, ...selectors }, nameOf)).toEqual(["b", "c"]);
    expect(await api.list({ ...query, labelSelector: "none", metadataOnly: true }, nameOf)).toEqual([]);
  });

  test("a list that expires starts over, and gives one snapshot", async ({ ns, api, proxy }) => {
    await ns.apply(...empty("a", "b", "c"));
    proxy.intercept(laterPage, async (exchange) => {
      await ns.delete("ConfigMap", "a");
      answer(410)(exchange);
    });

    expect(await api.list({ resource: configMaps, namespace: ns.name, pageSize: 1 }, nameOf)).toEqual(["b", "c"]);
  });

  test("a list that keeps expiring fails, and never comes back partial", async ({ ns, api, proxy }) => {
    await ns.apply(...empty("a", "b"));
    proxy.intercept(laterPage, answer(410), Infinity);

    const listing = api.list({ resource: configMaps, namespace: ns.name, pageSize: 1 }, nameOf);
    await expect(listing).rejects.toMatchObject({ status: 410 });
    expect(proxy.requests.filter(laterPage)).toHaveLength(4);
  });

  test("a page too big to hold is asked for again in smaller ones", async ({ ns, api, proxy }) => {
    await ns.apply(...empty("a"));
    proxy.intercept(to("GET", "/configmaps"), answer(200, { body: " ".repeat(33 * 2 ** 20) }));

    expect(await api.list({ resource: configMaps, namespace: ns.name }, nameOf)).toEqual(["a"]);
    expect(proxy.requests.map(({ query }) => query.limit)).toEqual(["500", "125"]);
  });

  test("discovery tells what is served, and what is not", async ({ api }) => {
    expect(await api.resources("apps/v1")).toContainEqual({
      name: "deployments",
      kind: "Deployment",
      namespaced: true,
    });
    expect(await api.resources("absent.example/v1")).toBeUndefined();
  });

  test("the time is the server's, not this machine's", async ({ ns, api, proxy }) => {
    const date = new Date("2001-02-03T04:05:06Z");
    const body = { metadata: { name: "app" } };
    proxy.intercept(to("GET", "/app"), answer(200, { headers: { date: date.toUTCString() }, body }));
    expect(() => api.now()).toThrow("time is unknown");

    await api.get(at(ns, "app"));
    expect(new Date(api.now()).toISOString()).toMatch(/^2001-02-03T04:/);
  });
});

describe("writing", () => {
  test("a guarded patch lands once, under Restamp's field manager", async ({ ns, api }) => {
    const [{ metadata }] = await ns.apply(configMap("app", { a: "1" }));
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, data: { b: "é" } };

    const patched = await api.patch<any>(at(ns, "app"), patch);
    expect(patched.data).toEqual({ a: "1", b: "é" });
    expect(patched.metadata.managedFields.map(({ manager }) => manager)).toContain("restamp");
    const stale = await failureOf(api.patch(at(ns, "app"), patch));
    expect([isConflict(stale), stale.afterLostReply]).toEqual([true, false]);
  });

  test("a dry run creates nothing, and a delete keeps to its precondition", async ({ ns, api }) => {
    await api.create(configMaps, ns.name, configMap("app", {}), { dryRun: true });
    const { metadata } = await api.create<any>(configMaps, ns.name, configMap("app", {}));

    expect(isConflict(await failureOf(api.delete(at(ns, "app"), { uid: "another" })))).toBe(true);
    await api.delete(at(ns, "app"), { uid: metadata.uid });
    expect(isNotFound(await failureOf(api.delete(at(ns, "app"))))).toBe(true);
  });

  test("a disruption budget's 429 is not retried", async ({ ns, api, proxy }) => {
    const spec = { minAvailable: 1, selector: { matchLabels: { app: "web" } } };
    await ns.apply(deployment("web"), {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "web" },
      spec,
    });
    await ns.rolledOut("Deployment", "web");
    const [name] = (await ns.pods("web")).map(nameOf);

    const address = { ...at(ns, name, { apiVersion: "v1", plural: "pods" }), subresource: "eviction" };
    const eviction = api.post(address, { apiVersion: "policy/v1", kind: "Eviction", metadata: { name } });
    await expect(eviction).rejects.toMatchObject({ status: 429 });
    expect(proxy.requests).toHaveLength(1);
  });
});

describe("refusals", () => {
  test("a 403 names the verb, the resource and who lacks it", async ({ ns, open }) => {
    const kubeconfig = await ns.kubeconfigFor([{ apiGroups: [""], resources: ["secrets"], verbs: ["get"] }]);
    const api = await open({ kubeconfig });

    const error = await failureOf(api.list({ resource: secrets, namespace: ns.name }, nameOf));
    expect(isForbidden(error)).toBe(true);
    expect(error.message).toContain(
      `cannot list secrets in namespace "${ns.name}": RBAC does not grant "list" on "secrets" to "system:serviceaccount:`,
    );
    await expect(api.patch(at(ns, "web", deployments), {})).rejects.toThrow(
      /^cannot patch deployments.apps "web" in .*: RBAC does not grant "patch" on "deployments"/,
    );
  });

  test("a refused write to a Secret does not quote it", async ({ ns, api }) => {
    await ns.apply(secret("key", {}));

    const { message } = await failureOf(api.patch(at(ns, "key", secrets), { data: { key: ["hunter2"] } }));
    expect(message).toContain("the server's message is withheld");
    expect(message).not.toContain("hunter2");
  });

  test.for([
    ["a gateway's 404 page", answer(404, { body: "<h1>Not Found</h1>" })],
    ["a gateway's 404 in JSON", answer(404, { body: { message: "no route" } })],
    ["a 404 that does not name the object", answer(404)],
    ["a sign-in page", answer(200, { body: "<h1>Sign in</h1>" })],
    ["some other JSON", answer(200, { body: { ok: true } })],
    ["a redirect", answer(302, { headers: { location: "/login" }, body: "" })],
  ])("%s is taken neither for a deletion nor for an empty list", async ([, fault], { ns, api, proxy }) => {
    proxy.intercept(() => true, fault, Infinity);

    await expect(api.get(at(ns, "app"))).rejects.toThrow('cannot get configmaps "app"');
    await expect(api.list({ resource: configMaps }, nameOf)).rejects.toThrow("cannot list configmaps cluster-wide");
  });
});

describe("a POST to a pod", () => {
  const post = (api, ns) =>
    api.postToPod(at(ns, "absent", { apiVersion: "v1", plural: "pods" }), { scheme: "http", port: 80, path: "/" });
  const passedOn = (code) => answer(code, { body: "text", headers: { "audit-id": "1" } });

  test("gives the status that the API server passes on from the application", async ({ ns, api, proxy }) => {
    proxy.intercept(to("POST", "/proxy/"), passedOn(400));
    expect(await post(api, ns)).toBe(400);
  });

  test.for([
    ["the API server answered HTTP 404", forward],
    ["the pod did not answer", answer(503)],
    ["a gateway answered HTTP 500", answer(500, { body: "text" })],
    ["busy or unavailable", passedOn(429)],
  ] as const)("fails with any other answer: %s", async ([why, fault], { ns, api, proxy }) => {
    proxy.intercept(to("POST", "/proxy/"), fault);
    await expect(post(api, ns)).rejects.toThrow(why);
  });
});
