import { expect } from "vitest";
import { LockTimeoutError } from "../../../src/kube/errors.ts";
import { acquireLease, readLease } from "../../../src/kube/lease.ts";
import { failureOf, test as base } from "../../support/client.ts";
import { answer, before, loseReply, stall, to } from "../../support/proxy.ts";
import { eventually } from "../../support/sandbox.ts";

const updating = to("PUT", "/leases/restamp");
const creating = to("POST", "/leases");
/** So that no pause of a busy machine lets a Lease expire under its holder. */
const patient = {
  durationSeconds: 600,
  renewDeadlineMs: 590_000,
  renewEveryMs: 590_000,
  releaseMs: 60_000,
  pollMs: 10,
};
const microTime = (epochMs) => new Date(epochMs).toISOString().replace("Z", "000Z");
const specOf = async (ns) => (await ns.get("Lease", "restamp")).spec;

const test = base.extend<{ acquire: any }>({
  acquire: ({ ns, api, log }, use) =>
    use((identity, { client = api, timings, ...options }: any = {}) =>
      acquireLease(client, {
        namespace: ns.name,
        identity,
        timeoutMs: 120_000,
        log,
        timings: { ...patient, ...timings },
        ...options,
      }),
    ),
});

test("passes that start together hold the Lease one at a time", async ({ ns, acquire }) => {
  const events = [];
  const pass = async (identity) => {
    const lock = await acquire(identity);
    events.push("begin");
    expect((await specOf(ns)).holderIdentity).toMatch(`${identity}_`);
    events.push("end");
    await lock.release();
  };
  await Promise.all(["a", "b", "c", "c"].map(pass));

  expect(events.join(" ")).toBe("begin end begin end begin end begin end");
  expect(await specOf(ns)).toMatchObject({ holderIdentity: "", leaseTransitions: 3 });
});

test("the wait ends at --lock-timeout, and names the holder", async ({ ns, acquire }) => {
  await acquire("first");

  const error = await failureOf(acquire("second", { timeoutMs: 100 }));
  expect(error).toBeInstanceOf(LockTimeoutError);
  expect(error.message).toMatch(/Lease .*\/restamp, held by "first_\w+", after --lock-timeout \(0.1s\)$/);
  expect((await specOf(ns)).holderIdentity).toMatch("first_");
});

test("a waiting pass says so, and a signal ends its wait", async ({ acquire, log }) => {
  await acquire("first");
  const stop = new AbortController();
  const waiting = failureOf(acquire("second", { signal: stop.signal }));
  await eventually(() => expect(log.lines).toEqual([expect.stringMatching(/^waiting for the Lease .*"first_/)]));
  stop.abort(new Error("shutting down"));

  expect((await waiting).message).toBe("shutting down");
});

test("a killed holder's Lease is free 13 seconds after its last renewal", async ({ ns, open, log, acquire }) => {
  const client = await open({ kubeconfig: ns.kubeconfig });
  await acquireLease(client, { namespace: ns.name, identity: "killed", timeoutMs: 0, log });
  client.close();
  const renewTime = microTime(Date.parse((await specOf(ns)).renewTime) - 13_000);
  await ns.patch("Lease", "restamp", { spec: { renewTime } });

  await acquire("next", { timeoutMs: 0 });
  expect((await specOf(ns)).holderIdentity).toMatch("next_");
});

test("a Lease renewed in the future is taken once it has stood still for its duration", async ({ ns, acquire }) => {
  await acquire("wrong-clock");
  await ns.patch("Lease", "restamp", { spec: { renewTime: microTime(Date.UTC(2200, 0)), leaseDurationSeconds: 1 } });

  await acquire("next");
  expect((await specOf(ns)).holderIdentity).toMatch("next_");
});

test("a holder keeps renewing, through lost replies and other people's edits", async ({ ns, proxy, acquire }) => {
  proxy.intercept(updating, loseReply);
  proxy.intercept(
    updating,
    before(() => ns.patch("Lease", "restamp", { metadata: { labels: { team: "platform" } } })),
  );
  const lock = await acquire("holder", { timings: { renewEveryMs: 50 } });
  await eventually(() => expect(proxy.requests.filter(updating).length).toBeGreaterThan(4));
  expect(lock.lost()).toBe(false);

  const { metadata, spec } = await ns.get("Lease", "restamp");
  expect(metadata.labels).toEqual({ team: "platform" });
  expect(Date.parse(spec.renewTime)).toBeGreaterThan(Date.parse(spec.acquireTime));
  await lock.release();
});

test("a holder that cannot renew knows that it lost the Lease", async ({ proxy, acquire }) => {
  const lock = await acquire("holder", { timings: { renewEveryMs: 1900, renewDeadlineMs: 2000 } });
  proxy.intercept(updating, stall, Infinity);

  await eventually(() => expect(lock.lost()).toBe(true));
});

test("a holder whose Lease was taken knows it, and does not release the new holder's", async ({ ns, acquire }) => {
  const lock = await acquire("first", { timings: { renewEveryMs: 50 } });
  await ns.patch("Lease", "restamp", { spec: { holderIdentity: "second" } });

  await eventually(() => expect(lock.lost()).toBe(true));
  await lock.release();
  expect((await specOf(ns)).holderIdentity).toBe("second");
});

test("a claim whose reply is lost still gives the lock, with no wait", async ({ proxy, acquire }) => {
  proxy.intercept(creating, loseReply);

  expect((await acquire("holder", { timeoutMs: 0 })).lost()).toBe(false);
});

test("a renewal that lands after the release does not take the Lease back", async ({ ns, proxy, acquire }) => {
  const renewal = proxy.hold(updating);
  const lock = await acquire("holder", { timings: { renewEveryMs: 1 } });
  const request = await renewal.arrived;
  await lock.release();
  renewal.release();

  await eventually(() => expect(request.status).toBe(409));
  expect((await specOf(ns)).holderIdentity).toBe("");
});

test.for([
  ["is refused", answer(403)],
  ["gets no answer", stall],
])("a release that %s neither throws nor hangs", async ([, fault], { proxy, acquire }) => {
  const lock = await acquire("holder", { timings: { releaseMs: 50 } });
  proxy.intercept(updating, fault, Infinity);

  await expect(lock.release()).resolves.toBeUndefined();
});

test("installedAt is the Lease's creation, with the lock and without it", async ({ ns, api, acquire }) => {
  expect((await readLease(api, ns.name)).installedAt).toBeUndefined();
  const first = await acquire("first");
  await first.release();
  await ns.nextSecond();
  const second = await acquire("second");

  const created = Date.parse((await ns.get("Lease", "restamp")).metadata.creationTimestamp);
  expect([first.installedAt, second.installedAt, (await readLease(api, ns.name)).installedAt]).toEqual(
    Array(3).fill(created),
  );
});

test("where Leases are forbidden, the result is unlocked and says why", async ({ ns, open, acquire }) => {
  const client = await open({ kubeconfig: await ns.kubeconfigFor([]) });
  const lock = await acquire("holder", { client });

  expect(lock.unlocked).toContain('RBAC does not grant "get" on "leases"');
  expect([lock.lost(), lock.installedAt]).toEqual([false, undefined]);
  expect((await readLease(client, ns.name)).installedAt).toBeUndefined();
});

test("where the Lease may only be read, an unlocked result still knows installedAt", async ({ ns, open, acquire }) => {
  const first = await acquire("first");
  await first.release();
  const rules = [{ apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["get"] }];
  const lock = await acquire("reader", { client: await open({ kubeconfig: await ns.kubeconfigFor(rules) }) });

  expect(lock).toMatchObject({ installedAt: first.installedAt, unlocked: expect.stringContaining('"update"') });
});

test("a state namespace that does not exist gives an unlocked result", async ({ acquire }) => {
  expect((await acquire("holder", { namespace: "absent" })).unlocked).toBe(
    'the state namespace "absent" does not exist',
  );
});

test("a server error is not taken for a reason to go unlocked", async ({ proxy, acquire }) => {
  proxy.intercept(creating, answer(500), Infinity);

  await expect(acquire("holder")).rejects.toMatchObject({ status: 500 });
});
