import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { stringify } from "yaml";
import { locate } from "../../../src/kube/locate.ts";
import { UsageError } from "../../../src/util/errors.ts";
import { scratchDirectory } from "../../support/control-plane/scratch.ts";

let scratch;
beforeEach(() => void (scratch = scratchDirectory("restamp-locate-")));
afterEach(() => scratch.remove());

function write(name, content) {
  const path = join(scratch.path, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : stringify(content));
  return path;
}

function config(name, { cluster = {}, user = {}, context = {} } = {}) {
  return {
    "current-context": name,
    clusters: [{ name, cluster: { server: `https://${name}.invalid`, ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, ...context } }],
  };
}

const pod = { KUBERNETES_SERVICE_HOST: "::1", KUBERNETES_SERVICE_PORT: "6443" };
const find = (options) => locate({ env: {}, serviceAccountDir: scratch.path, ...options });
const hostOf = async (options) => (await find(options)).url.host;

test("--kubeconfig wins over KUBECONFIG, that over ~/.kube/config, and that over the pod", async () => {
  write(".kube/config", config("home"));
  const env = { ...pod, HOME: scratch.path, KUBECONFIG: write("variable", config("variable")) };

  expect(await hostOf({ env, kubeconfig: write("flag", config("flag")) })).toBe("flag.invalid");
  expect(await hostOf({ env })).toBe("variable.invalid");
  expect(await hostOf({ env: { ...env, KUBECONFIG: "" } })).toBe("home.invalid");
  expect(await hostOf({ env: pod })).toBe("[::1]:6443");
});

test("a KUBECONFIG list is merged: the first definition wins, and absent or empty files are skipped", async () => {
  const { contexts, clusters, users } = config("a", { user: { token: "first" } });
  const files = [
    join(scratch.path, "absent"),
    "",
    write("empty", ""),
    write("users", { users, clusters: null }),
    write("rest", { "current-context": "a", contexts, clusters, users: [{ name: "a", user: { token: "second" } }] }),
    write("b", config("b")),
  ];
  const env = { KUBECONFIG: files.join(delimiter) };

  expect(await find({ env })).toMatchObject({ url: { host: "a.invalid" }, user: { token: "first" } });
  expect(await hostOf({ env, context: "b" })).toBe("b.invalid");
});

test("the namespace is the context's, else the pod's, else default", async () => {
  write("namespace", "pods\n");
  const plain = write("plain", config("a"));
  const named = write("named", config("a", { context: { namespace: "shop" } }));

  expect((await find({ env: pod, kubeconfig: named })).namespace).toBe("shop");
  expect((await find({ env: pod, kubeconfig: plain })).namespace).toBe("pods");
  expect((await find({ env: { ...pod, POD_NAMESPACE: "downward" } })).namespace).toBe("downward");
  expect((await find({ kubeconfig: plain })).namespace).toBe("default");
});

test("paths are relative to the file that holds them", async () => {
  const user = { tokenFile: "../token", exec: { command: "./login" } };
  const kubeconfig = write("sub/config", config("a", { cluster: { "certificate-authority": "ca.crt" }, user }));

  expect(await find({ kubeconfig })).toMatchObject({
    cluster: { "certificate-authority": join(scratch.path, "sub/ca.crt") },
    user: { tokenFile: join(scratch.path, "token"), exec: { command: join(scratch.path, "sub/login") } },
  });
});

test("a kubeconfig saved on Windows is read", async () => {
  const kubeconfig = write("config", `\ufeff${stringify(config("a")).replaceAll("\n", "\r\n")}`);

  expect(await hostOf({ kubeconfig })).toBe("a.invalid");
});

test("credentials are never sent over plain HTTP", async () => {
  const plain = config("a", { cluster: { server: "http://a.invalid" }, user: { token: "hunter2", as: "ada" } });

  expect((await find({ kubeconfig: write("config", plain) })).user).toEqual({ as: "ada" });
});

test.for([
  ["broken YAML", 'users:\n- user: {token: "hunter2}\n', /is not valid YAML at line \d$/],
  ["a wrong type", config("a", { user: { token: ["hunter2"] } }), /users.0.user.token is missing or of the wrong type/],
  ["no kubeconfig at all", "hunter2", /is malformed: its top level/],
  ["no current context", { ...config("a"), "current-context": "" }, /^no cluster to talk to/],
  ["an unknown current context", { ...config("a"), "current-context": "b" }, /^current-context: .* no context "b"/],
  ["an unknown cluster", config("a", { context: { cluster: "b" } }), /names the cluster "b", which the/],
  ["an unknown user", config("a", { context: { user: "b" } }), /names the user "b", which the/],
  ["a server that is no URL", config("a", { cluster: { server: "me:hunter2@a" } }), /must be a URL/],
  ["a proxy of an unknown kind", config("a", { cluster: { "proxy-url": "ftp://me:hunter2@a" } }), /proxy-url must be/],
])("%s gets one line that quotes no credential", async ([, content, message]) => {
  const error = await find({ kubeconfig: write("config", content) }).catch((error) => error);

  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(message);
  expect(error.message).not.toMatch(/hunter2|\n/);
});

test("a wrong flag is named, and never falls back to the pod's own cluster", async () => {
  const absent = join(scratch.path, "absent");

  await expect(find({ env: pod, kubeconfig: absent })).rejects.toThrow(`--kubeconfig: there is no file ${absent}`);
  await expect(find({ env: pod, kubeconfig: scratch.path })).rejects.toThrow("EISDIR");
  await expect(find({ env: pod, context: "b" })).rejects.toThrow('--context: the kubeconfig has no context "b"');
  await expect(find({ env: pod, kubeconfig: write("empty", "") })).rejects.toThrow("no cluster to talk to");
});
