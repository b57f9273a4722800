import { expect, test } from "vitest";
import { toNotice } from "../../../../src/telemetry/notices.ts";
import { authority, leaf } from "../../../support/certificates.ts";
import { secret } from "../../../support/objects.ts";
import { auto } from "../../../support/scenario.ts";
import { Scene, start } from "../../../support/scene.ts";

const day = 24 * 3600_000;
// The scene starts on a Monday.
const saturdays = { "restamp.io/window": "* 2-4 * * 6" };
const validFor = async (days: number) => (await leaf("web", [], { validUntil: start + days * day })).cert;

async function adopted(days: number, annotations = {}, more = {}) {
  const values = { "tls.crt": await validFor(days), ...more };
  const scene = new Scene().write(secret("tls", values)).tick(1);
  const web = scene.add("web", { annotations: { ...auto, ...annotations }, envFrom: ["Secret/tls"] });
  scene.tick(1).pass();
  const write = (changed) => scene.write(secret("tls", Object.assign(values, changed)));
  return { scene, web, write, renew: async () => write({ "tls.crt": await validFor(90) }) };
}

test.for([
  ["window", saturdays],
  ["pause-period", { "deployment.reloader.stakater.com/pause-period": "100h" }],
  ["cooldown", { "restamp.io/cooldown": "100h" }],
] as const)("a %s delays a renewal only if it ends before the old certificate does", async ([cause, annotations]) => {
  for (const [days, row] of [
    [30, { outcome: "deferred", cause, expiresAt: undefined }],
    [2, { outcome: "restarted" }],
  ] as const) {
    const { scene, web, write, renew } = await adopted(days);
    write({ other: "1" }).pass();
    scene.tick(1);
    web.finishRollout();
    scene.pass();
    web.annotate(annotations);
    expect((await renew()).pass()).toMatchObject([row]);
  }
});

test("a change that renews nothing waits for its window, and so does one to a bundle of authorities", async () => {
  const bundle = async (days) => ({ "ca.crt": (await authority("ca", { validUntil: start + days * day })).cert });
  const { write } = await adopted(2, saturdays, await bundle(1));
  expect(write({ other: "1", ...(await bundle(90)) }).pass()).toMatchObject([{ cause: "window" }]);
});

test("the evictions of a renewal go on outside the window", async () => {
  const { scene, renew } = await adopted(2, { ...saturdays, "restamp.io/strategy": "evict" });
  (await renew()).pass();
  expect(scene.tick(1).pass()).toMatchObject([{ evicts: expect.any(String) }]);
});

test("a hold, a freeze that ends too late and a paused Deployment each warn", async () => {
  const warning = { expiresAt: start + 2 * day, reason: expect.stringContaining("valid only until 2030-01-09") };
  const [held] = (await (await adopted(2, { "restamp.io/hold": "true" })).renew()).pass();
  expect(held).toMatchObject({ cause: "hold", ...warning });
  expect(toNotice(held)).toMatchObject({ type: "Warning", title: "CertificateExpiring" });

  const frozen = await (await adopted(2)).renew();
  const freeze = (days) => (frozen.state.freezes = [{ reason: "sale", at: start, until: start + days * day }]);
  freeze(1);
  expect(frozen.pass()).toMatchObject([{ cause: "frozen", expiresAt: undefined }]);
  freeze(3);
  expect(frozen.pass()).toMatchObject([{ cause: "frozen", ...warning }]);

  const { scene, web, renew } = await adopted(2);
  web.object.spec.paused = true;
  (await renew()).pass();
  expect(scene.tick(1).pass()).toMatchObject([{ outcome: "stale", ...warning }]);
});
