import { X509Certificate } from "node:crypto";
import { describe, expect, test } from "vitest";
import { syntaxOf } from "../../../../src/observe/syntax.ts";
import { leaf } from "../../../support/certificates.ts";
import { configMap, secret } from "../../../support/objects.ts";
import { Scene } from "../../../support/scene.ts";
import { folder } from "../../repo/manifests/folder.ts";
import { app, auto, report } from "../../offline/support.ts";

const unvalidated = { annotations: { "restamp.io/validate": "false" } };
const onlyKey = (kind: string, key: string) => ({
  envFrom: undefined,
  container: { env: [{ name: "A", valueFrom: { [kind]: { name: "app", key } } }] },
});

function adopted(source, options = {}, now?: number) {
  const scene = new Scene();
  scene.now = now ?? scene.now;
  scene.write(source).tick(5);
  const web = scene.add("web", { annotations: auto, envFrom: [`${source.kind}/app`], ...options });
  expect(scene.outcomes()).toEqual(["adopted"]);
  return { scene: scene.tick(5), web };
}

function diffOf(before, after) {
  const web = app("web", [`${before.kind}/app`]);
  const files = folder({ "old/all.yaml": [web, before], "new/all.yaml": [web, after] });
  return report(files, "diff", "--rendered", "old", "new");
}

describe.each([
  ["app.json", '{"a": 1}', '{\n"a": 1,\n}', "JSON, at line 3: property name expected"],
  ["app.json", '{"a": 1}', "", "JSON, at line 1: value expected"],
  ["app.json", '{"a": 1}', '{"a": hunter2}', "JSON, at line 1: invalid symbol"],
  ["app.yaml", "a: 1", "a: 1\n  b: hunter2", "YAML, at line 1: block as implicit key"],
  ["app.yaml", "a: 1", "a: 1\na: 2", "YAML, at line 2: repeated key"],
  ["APP.YML", "a: 1", "a: 1\n---\nb: *hunter2", "YAML, at line 3: unknown alias"],
  ["app.yml", "a: 1", "a: !hunter2!x 1", "YAML, at line 1: tag resolve failed"],
  ["app.toml", "a = 1", "a = 1\nb = hunter2", "TOML, at line 2: invalid value"],
])("%s going from %j to %j", (key, good, bad, cause) => {
  const reason = expect.stringContaining(`key ${key} of Secret/app no longer parses as ${cause}. Correct it`);

  test("is blocked until it is corrected, and the value is never quoted", () => {
    const { scene, web } = adopted(secret("app", { [key]: good }));
    scene.write(secret("app", { [key]: bad }));
    const outcomes = [...scene.pass(), ...scene.tick(3600).pass()];
    expect(outcomes).toMatchObject(Array(2).fill({ outcome: "blocked", cause: "malformed", reason }));
    expect(JSON.stringify([outcomes, web.stamp])).not.toContain("hunter2");
    expect(scene.write(secret("app", { [key]: `${good}\n` })).outcomes()).toEqual(["restarted"]);
  });

  test("is blocked in a pull request", async () => {
    const result = await diffOf(secret("app", { [key]: good }), secret("app", { [key]: bad }));
    expect(result.row("web")).toMatchObject({ outcome: "blocked", reason });
  });
});

test.each([
  ["JSON", '\ufeff{\r\n// why\r\n"a": 1e999 /* big */\r\n}\r\n'],
  ["JSON", Buffer.from('\ufeff{"a": "é"}', "utf16le")],
  ["YAML", "\ufeff# why\r\na: !secret x\r\n---\r\nb: !Sub [!!binary x, !If {c: d}]\r\n...\r\n"],
  ["YAML", "a: &a {x: 1}\nb: &b {y: 1}\nc:\n  <<: *a\n  <<: *b\n"],
  ["YAML", ""],
  ["YAML", 'hosts: [\n"a",\n"b"\n]'],
  ["YAML", 'a:\n  b: "x\n  y"'],
  ["YAML", 'a: "x"#c'],
  ["TOML", "\ufeff# why\r\n[a]\r\nb = 9223372036854775807\r\nc = 1979-05-27T07:32:00Z\r\n"],
] as const)("%s as people save it parses: %j", (format, text) => {
  expect(syntaxOf(format, text)).toEqual({ type: "valid" });
});

test("aliases are not expanded, and parsing stops at its limits", () => {
  const levels = Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`);
  expect(syntaxOf("YAML", ["a0: &a0 x", ...levels].join("\n"))).toEqual({ type: "valid" });
  expect(syntaxOf("JSON", "[".repeat(500_000))).toEqual({ type: "unchecked", why: "it is nested too deeply" });
  expect(syntaxOf("YAML", "- {}\n".repeat(50_000), 1)).toMatchObject({ why: expect.stringContaining("takes more") });
});

test("a value past the limit goes ahead, and is not reported as validated", async () => {
  const [before, after] = ["a = 1", "#".repeat(300_000)].map((value) => configMap("app", { "a.toml": value }));
  const reason = expect.stringContaining("key a.toml of ConfigMap/app was not validated, because it has over 256 KiB");
  expect(adopted(before).scene.write(after).pass()).toMatchObject([{ outcome: "restarted", reason }]);
  expect((await diffOf(before, after)).row("web")).toMatchObject({ outcome: "restarted", reason });
});

test.each([
  ["a template", { "a.json": "{{ .a }}" }, { "a.json": "{{ .b }}" }, {}],
  ["a new key", { a: "1" }, { a: "1", "b.json": "{" }, {}],
  ["a key with no format in its name", { json: "{}" }, { json: "{" }, {}],
  ["a source that opts out", { "a.json": "{}" }, { "a.json": "{" }, unvalidated],
])("%s is not held to a format", async (_, before, after, metadata) => {
  const [old, now] = [configMap("app", before), configMap("app", after, metadata)];
  expect(adopted(old).scene.write(now).outcomes()).toEqual(["restarted"]);
  expect((await diffOf(old, now)).outcomes).toEqual({ web: "restarted" });
});

test("a broken key that the workload does not use blocks nothing", () => {
  const { scene } = adopted(configMap("app", { a: "1", "b.json": "{}" }), onlyKey("configMapKeyRef", "a"));
  expect(scene.write(configMap("app", { a: "2", "b.json": "{" })).outcomes()).toEqual(["restarted"]);
});

test("a stamp that does not say what parsed blocks nothing, and learns it with no restart", () => {
  const [good, bad] = ["{}", "{"].map((value) => configMap("app", { "a.json": value }));
  const [changed, idle] = [adopted(good), adopted(good)];
  for (const { web } of [changed, idle])
    web.annotate({
      "restamp.io/stamp": JSON.stringify(web.stamp, (key, each) => (key === "parses" ? undefined : each)),
    });
  expect(changed.scene.write(bad).outcomes()).toEqual(["restarted"]);
  expect([...idle.scene.outcomes(), ...idle.scene.outcomes()]).toEqual(["restamped", "current"]);
  expect(idle.scene.write(bad).outcomes()).toEqual(["blocked"]);
});

describe("a TLS Secret", async () => {
  const [first, next, expired] = await Promise.all([{}, {}, { expired: true }].map((terms) => leaf("a", [], terms)));
  const tls = ({ cert, key }, more = {}) =>
    secret("app", { "tls.crt": cert, "tls.key": key, ...more }, { type: "kubernetes.io/tls" });

  test.each([
    [{ ...next, key: first.key }, "tls.crt of Secret/app holds a certificate that does not match tls.key"],
    [{ ...next, cert: first.cert + next.cert }, "does not match tls.key"],
    [expired, "holds a certificate that has expired"],
    [{ ...next, cert: "" }, "tls.crt of Secret/app holds no certificate"],
    [{ ...next, key: "x" }, "tls.key of Secret/app holds no private key"],
  ])("is blocked until it is renewed (%#)", async (pair, cause) => {
    const blocked = { outcome: "blocked", reason: expect.stringContaining(cause) };
    const { scene } = adopted(tls(first), {}, Date.now());
    expect(scene.write(tls(pair)).pass()).toMatchObject([blocked]);
    expect((await diffOf(tls(first), tls(pair))).row("web")).toMatchObject(blocked);
    expect(scene.write(tls({ ...next, cert: next.cert + first.cert })).outcomes()).toEqual(["restarted"]);
  });

  test("is not judged by diff where the manifests hold only stand-ins, and nor is a value with a variable", async () => {
    const standIn = (version) => tls({ cert: `<path:kv/a#crt#${version}>`, key: "<path:kv/a#key>" });
    expect((await diffOf(standIn(1), standIn(2))).row("web").outcome).toBe("restarted");
    const json = (port) => configMap("app", { "a.json": `{"port": ${port}}` });
    expect((await diffOf(json(80), json("${PORT}"))).row("web").outcome).toBe("restarted");
  });

  test("waits for a certificate that is not valid yet", () => {
    const from = Date.parse(new X509Certificate(next.cert).validFrom);
    const { scene } = adopted(tls(first), {}, from - 60_000);
    expect(scene.write(tls(next)).pass()).toMatchObject([{ outcome: "blocked", requeueAt: from }]);
    expect(scene.tick(60).outcomes()).toEqual(["restarted"]);
  });

  test("is judged only by what changes and is in use", () => {
    const { scene } = adopted(tls(expired), {}, Date.now());
    expect(scene.write(tls(expired, { "ca.crt": next.cert })).outcomes()).toEqual(["restarted"]);
    const client = adopted(tls(first), onlyKey("secretKeyRef", "tls.crt"), Date.now());
    expect(client.scene.write(tls({ ...next, key: "" })).outcomes()).toEqual(["restarted"]);
  });
});
