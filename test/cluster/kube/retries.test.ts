import { expect } from "vitest";
import { UnreachableError } from "../../../src/kube/errors.ts";
import { at, configMaps, failureOf, test } from "../../support/client.ts";
import { configMap } from "../../support/objects.ts";
import { answer, loseReply, reset, stall, to, truncate } from "../../support/proxy.ts";

const reading = to("GET", "/configmaps/app");
const everything = () => true;

test.for([
  ["a 429", answer(429)],
  ["a 500", answer(500)],
  ["a gateway's 502 page", answer(502, { body: "<h1>Bad Gateway</h1>" })],
  ["a reset", reset],
  ["a lost reply", loseReply],
  ["a body cut by a dropped connection", truncate("drop")],
  ["a body cut by a clean end", truncate("end")],
  ["no answer", stall],
  ["a body that stalls", truncate("stall")],
])("a read gets through %s, twice over", async ([, fault], { ns, open, proxy }) => {
  await ns.apply(configMap("app", { a: "1" }));
  const api = await open({ kubeconfig: proxy.kubeconfig, timings: { stallMs: 150 } });
  proxy.intercept(reading, fault, 2);

  expect(await api.get(at(ns, "app"))).toMatchObject({ data: { a: "1" } });
  expect(proxy.requests.filter(reading).length).toBeGreaterThan(2);
});

test.for([
  [429, 7],
  [503, 7],
  [400, 1],
  [401, 1],
  [403, 1],
  [409, 1],
  [422, 1],
  [501, 1],
])("a lasting %i gets %i attempts, and each is recorded", async ([status, attempts], { ns, open, proxy }) => {
  const codes = [];
  const api = await open({ kubeconfig: proxy.kubeconfig, onRequest: ({ code }) => codes.push(code) });
  proxy.intercept(reading, answer(status), Infinity);

  await expect(api.get(at(ns, "app"))).rejects.toMatchObject({ status });
  expect(codes.filter((code) => code === status)).toHaveLength(attempts);
});

test("no retry starts once the retry window has closed", async ({ ns, open, proxy }) => {
  const api = await open({ kubeconfig: proxy.kubeconfig, timings: { retries: Infinity, retryWindowMs: 50 } });
  proxy.intercept(reading, answer(500), Infinity);

  await expect(api.get(at(ns, "app"))).rejects.toMatchObject({ status: 500 });
});

// A busy machine can only lengthen a pause, so these bounds hold on any.
test.for([
  ["doubles", { minBackoffMs: 50, maxBackoffMs: 1000 }, {}, [50, 100, 200]],
  ["follows Retry-After", {}, { "retry-after": "1" }, [1000]],
  ["is capped when Retry-After asks for a day", { maxRetryAfterMs: 50 }, { "retry-after": "86400" }, [50]],
])("the pause between attempts %s", async ([, timings, headers, pauses], { ns, open, proxy }) => {
  const api = await open({ kubeconfig: proxy.kubeconfig, timings: { ...timings, retries: pauses.length } });
  const arrivals = [];
  proxy.intercept(reading, (exchange) => arrivals.push(performance.now()) && answer(429, { headers })(exchange), 9);

  await failureOf(api.get(at(ns, "app")));
  pauses.forEach((pause, index) => expect(arrivals[index + 1] - arrivals[index]).toBeGreaterThan(pause * 0.9));
});

test("an answer that trickles for ever still meets a deadline", async ({ ns, open, proxy }) => {
  const api = await open({ kubeconfig: proxy.kubeconfig, timings: { attemptMs: 300, retries: 0 } });
  proxy.intercept(reading, ({ response }) => {
    const timer = setInterval(() => response.write(" "), 10);
    response.on("close", () => clearInterval(timer));
  });

  await expect(api.get(at(ns, "app"))).rejects.toThrow("the answer took over 0.3s");
});

test("a guarded write whose reply is lost lands once, and its conflict says so", async ({ ns, api, proxy }) => {
  const [{ metadata }] = await ns.apply(configMap("app", { a: "1" }));
  proxy.intercept(to("PATCH", "/app"), loseReply);

  const patch = api.patch(at(ns, "app"), { metadata: { resourceVersion: metadata.resourceVersion }, data: { a: "2" } });
  await expect(patch).rejects.toMatchObject({ status: 409, afterLostReply: true });
  expect((await ns.get("ConfigMap", "app")).data).toEqual({ a: "2" });
});

test.for([
  [429, false],
  [504, true],
])("after a %i, whether a write may have landed is %s", async ([status, afterLostReply], { ns, api, proxy }) => {
  proxy.intercept(everything, answer(status));
  proxy.intercept(everything, answer(409));

  await expect(api.patch(at(ns, "app"), {})).rejects.toMatchObject({ status: 409, afterLostReply });
});

test("an object with a generated name is never created twice", async ({ ns, api, proxy }) => {
  proxy.intercept(to("POST", "/configmaps"), answer(429));
  proxy.intercept(to("POST", "/configmaps"), loseReply);

  const creating = api.create(configMaps, ns.name, { metadata: { generateName: "app-" } });
  await expect(creating).rejects.toThrow(UnreachableError);
  expect(await ns.list("ConfigMap")).toHaveLength(1);
});

test("a server that refuses connections is named", async ({ ns, api, proxy }) => {
  await proxy.close();

  const error = await failureOf(api.get(at(ns, "app")));
  expect(error).toBeInstanceOf(UnreachableError);
  expect(error.message).toBe(
    `cannot reach the API server at ${proxy.server} to get configmaps "app" in namespace "${ns.name}": the connection was refused`,
  );
});

test.for([
  ["says nothing", stall],
  ["is a load balancer with nothing behind it", answer(503, { headers: { "retry-after": "10" }, body: "" })],
])("a server that %s fails every waiting request, and is named", async ([, fault], { ns, open, proxy }) => {
  const api = await open({ kubeconfig: proxy.kubeconfig, timings: { silenceMs: 360 } });
  proxy.intercept(everything, fault, Infinity);

  for (const error of await Promise.all(["a", "b", "c"].map((name) => failureOf(api.get(at(ns, name)))))) {
    expect(error).toBeInstanceOf(UnreachableError);
    expect(error.message).toBe(`cannot reach the API server at ${proxy.server}: no useful answer for 0.36s`);
  }
});

test("a slow request makes the client ask whether the server lives, and then goes on", async ({ ns, api, proxy }) => {
  const slow = proxy.hold(reading);
  const probe = proxy.hold(to("GET", "/livez"));
  const pending = api.get(at(ns, "app"));
  await probe.arrived;
  probe.release();
  slow.release();

  expect(await pending).toBeUndefined();
});
