import { expect, test } from "vitest";
import { CredentialsError } from "../../../src/kube/errors.ts";
import { runPlugin } from "../../../src/kube/exec-plugin.ts";

const shell = (script) => ({ apiVersion: "client.authentication.k8s.io/v1", command: "sh", args: ["-c", script] });
const printToken = (token) => `printf '{"status":{"token":"%s"}}' "${token}"`;

function run(plugin, { timeoutMs = 30_000, info = (line) => void line } = {}) {
  const cluster = { server: "https://api.invalid" };
  return runPlugin(plugin, cluster, { env: { PATH: process.env.PATH, A: "outer" }, timeoutMs, log: { info } as any });
}

test("a plugin gets the environment, with the kubeconfig's additions", async () => {
  const plugin = { ...shell(printToken("$A-$B")), env: [{ name: "B", value: "inner" }] };

  expect(await run(plugin)).toEqual({ token: "outer-inner" });
});

test("it is told that there is no terminal, and about the cluster if it asks", async () => {
  const plugin = shell(printToken('$(printf %s "$KUBERNETES_EXEC_INFO" | base64 | tr -d "\\n")'));
  const told = async (plugin) => JSON.parse(atob((await run(plugin)).token));

  expect(await told(plugin)).toEqual({
    apiVersion: "client.authentication.k8s.io/v1",
    kind: "ExecCredential",
    spec: { interactive: false },
  });
  expect((await told({ ...plugin, provideClusterInfo: true })).spec.cluster).toEqual({ server: "https://api.invalid" });
});

test("a helper that it leaves running, such as a browser, is not waited for", async () => {
  const { token } = await run(shell(`sleep 50 > /dev/null & ${printToken("$!")}`), { timeoutMs: 20_000 });

  expect(process.kill(Number(token))).toBe(true);
});

test("what it says on stderr is logged, and its last words explain a failure", async () => {
  const lines = [];
  const running = run(shell("echo signing in >&2; echo denied >&2; exit 3"), { info: (line) => lines.push(line) });

  await expect(running).rejects.toThrow('credential plugin "sh" ended with exit code 3: denied');
  expect(lines).toEqual(["credential plugin: signing in", "credential plugin: denied"]);
});

test.for([
  ["is not installed", { command: "restamp-absent", installHint: "Ask\nyour team" }, "was not found. Ask your team"],
  ["prints no JSON", shell("echo hunter2"), "printed no ExecCredential"],
  ["prints half a key pair", shell(`echo '{"status":{"clientKeyData":"hunter2"}}'`), "printed no ExecCredential"],
  ["fails after printing a token", shell(`${printToken("hunter2")}; exit 1`), "ended with exit code 1"],
  ["never stops printing", shell("exec yes hunter2"), "printed more than 1 MiB"],
])("a plugin that %s gets one line, with none of its output", async ([, plugin, message]) => {
  const error = await run(plugin).catch((error) => error);

  expect(error).toBeInstanceOf(CredentialsError);
  expect(error.message).toContain(message);
  expect(error.message).not.toContain("hunter2");
});

test("a plugin that hangs is stopped", async () => {
  await expect(run(shell("exec sleep 50"), { timeoutMs: 50 })).rejects.toThrow("did not finish within 0.05s");
});
