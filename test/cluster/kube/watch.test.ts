import { expect } from "vitest";
import { UnreachableError } from "../../../src/kube/errors.ts";
import { at, configMaps, failureOf, secrets, test } from "../../support/client.ts";
import { configMap, secret } from "../../support/objects.ts";
import { answer, before } from "../../support/proxy.ts";
import { eventually } from "../../support/sandbox.ts";

const drain = async (events) => {
  for await (const event of events) void event;
};

test("a watch streams the changes after a version, until it is aborted", async ({ ns, api }) => {
  await ns.apply(configMap("old", {}));
  const query = { resource: configMaps, namespace: ns.name };
  const version = await api.latestVersion(query);
  await ns.apply(configMap("app", { big: "ü".repeat(100_000) }));

  const stop = new AbortController();
  const seen = [];
  for await (const { type, object } of api.watch<any>(query, version, stop.signal)) {
    if (type === "BOOKMARK") continue;
    seen.push([type, object.metadata.name, object.data.big.length]);
    if (type === "ADDED") await ns.delete("ConfigMap", "app");
    else stop.abort();
  }
  expect(seen).toEqual([
    ["ADDED", "app", 100_000],
    ["DELETED", "app", 100_000],
  ]);
});

test("with no version it starts from now, and can leave out the data", async ({ ns, api, proxy }) => {
  await ns.apply(secret("old", {}));
  proxy.intercept(
    ({ query }) => "watch" in query,
    before(() => ns.apply(secret("new", { key: "value" }))),
  );
  const query = { resource: secrets, namespace: ns.name, metadataOnly: true };

  const events = api.watch<any>(query, undefined, new AbortController().signal)[Symbol.asyncIterator]();
  const { value } = await events.next();
  expect([value.type, value.object.metadata.name, value.object.data]).toEqual(["ADDED", "new", undefined]);
});

test("an ERROR event throws with its code", async ({ api, proxy }) => {
  const body = { type: "ERROR", object: { kind: "Status", code: 410, reason: "Expired", message: "too old" } };
  proxy.intercept(() => true, answer(200, { body }));

  const events = api.watch({ resource: configMaps }, "1", new AbortController().signal);
  await expect(drain(events)).rejects.toMatchObject({ status: 410, reason: "Expired" });
});

test("a watch that dies without a word fails after its timeout", async ({ open, proxy }) => {
  const api = await open({ kubeconfig: proxy.kubeconfig, timings: { watchMs: 1, stallMs: 200 } });
  const headAlone = ({ response }) => response.writeHead(200, { "content-type": "application/json" }).flushHeaders();
  proxy.intercept(() => true, headAlone, Infinity);

  const events = api.watch({ resource: configMaps }, "1", new AbortController().signal);
  await expect(drain(events)).rejects.toThrow("the watch outlived its timeout");
});

test("closing the client ends its watches and refuses new requests", async ({ ns, api, proxy }) => {
  const query = { resource: configMaps, namespace: ns.name };
  const failure = failureOf(drain(api.watch(query, undefined, new AbortController().signal)));
  await eventually(() => expect(proxy.requests.find(({ query }) => query.watch)?.status).toBe(200));
  api.close();

  expect(await failure).toBeInstanceOf(UnreachableError);
  await expect(api.get(at(ns, "app"))).rejects.toThrow("was closed");
});
