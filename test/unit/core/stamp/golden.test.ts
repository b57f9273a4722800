import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compositeHash, digestOf, toKey } from "../../../../src/core/stamp/digest.ts";
import { toSource } from "../../../../src/core/stamp/source.ts";
import { configMap, secret } from "../../../support/objects.ts";
import { policyFrom, Scene } from "../../../support/scene.ts";

// Stamps are stored data. If one of these fails, an upgrade would restart workloads: change the code, not the vector.

const manual = readFileSync(new URL("../../../../docs/stamp-format.md", import.meta.url), "utf8");
const key = Buffer.from("0123456789abcdef");
const place = { namespace: "shop", uid: "00000000-0000-0000-0000-000000000000" } as any;
const source = (object: any, keys?: string[]) => toSource(object.kind, object, keys ? [keys] : [], policyFrom());
const digest = (object: any, keys?: string[]) => digestOf(source(object, keys), keys);

const app = configMap("app", { a: "1", b: "2" }, { ...place, labels: { plugins: "web" } });
const db = secret("db", { password: "hunter2" }, place);

test.for([
  ["QBbgMW9AeTuTNZjE_LzQtH", () => digest(configMap("app", { b: "2", a: "1" }))],
  ["TgWr1pEbgcykJlf7yVmaqM", () => digest(app, ["a"])],
  ["lqtFzxklNVrPyBvSrACZ3S", () => digest(configMap("app", { a: "1;b=2" }))],
  ["47DEQpj8HBSa-_TImW-5JC", () => digest(configMap("app", {}))],
  ["gQ0DmEeFRUz0UeedWoMq4x", () => digest({ ...configMap("app", { text: "é" }), binaryData: { bin: "AP8=" } })],
  ["4T9DD8EZUlwvBCtT9U1YCR", () => digest(db)],
  ["RCK26wnMm3k7Mb3tCTcwAs", () => digestOf(source(db), undefined, { key: toKey(key) })],
  ["06fc4029cf4e7dac8b89df785626fcfc", () => compositeHash({ "Secret/db": digest(db), "ConfigMap/app": digest(app) })],
] as const)("the vector %s holds, and is in the manual", ([expected, compute]) => {
  expect(compute()).toBe(expected);
  expect(manual).toContain(expected);
});

test("the manual's stamp is the one that a pass writes, and a pass leaves it alone", () => {
  const stored = JSON.stringify(JSON.parse(/```json\n(.*?)```/s.exec(manual)![1]!));
  const scene = new Scene().write(app, db).tick(1);
  scene.key = key;
  const web = scene.add("shop/web", {
    annotations: {
      "reloader.stakater.com/auto": "true",
      "configmap.reloader.stakater.com/search-by-label": "plugins=web",
    },
    container: { env: [{ name: "P", valueFrom: { secretKeyRef: { name: "db", key: "password" } } }] },
  });
  scene.pass();
  expect(JSON.stringify(web.stamp)).toBe(stored);
  expect(scene.tick(86_400).pass()).toMatchObject([{ outcome: "current", wrote: false }]);
});
