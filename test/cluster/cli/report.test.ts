import { readFile, writeFile } from "node:fs/promises";
import { expect, inject } from "vitest";
import { freePorts } from "../../support/control-plane/processes.ts";
import { deployment } from "../../support/objects.ts";
import { restamp, spawnRestamp } from "../../support/restamp.ts";
import { test } from "../../support/sandbox.ts";
import { adopt, app, auto, web } from "../../support/scenario.ts";

test("the table shows what changed and why, in colour on a terminal only", async ({ ns }) => {
  await adopt(ns, [app("A"), web(), deployment("idle", { annotations: auto, replicas: 0 })]);
  await ns.apply(app("B"), deployment("newcomer", { annotations: auto, replicas: 0 }));
  const args = ["reconcile", "--kubeconfig", ns.kubeconfig, "-n", ns.name, "--dry-run"];

  expect(await restamp(args)).toEqual({
    code: 0,
    stderr: "",
    stdout: `NAMESPACE        WORKLOAD             OUTCOME    REASON
${ns.name}  Deployment/newcomer  adopted    first sight: stamped without a restart
${ns.name}  Deployment/web       restarted  ConfigMap/app changed

3 workloads: 1 restarted, 1 adopted, 1 current (dry run: nothing was written)
`,
  });
  expect((await restamp(args, { terminal: true })).stdout).toContain("\x1b[32mrestarted\x1b[39m");
  expect((await restamp(args, { terminal: true, env: { NO_COLOR: "1" } })).stdout).not.toContain("\x1b");
});

test("--wait follows a change in lines or on the screen, and tells a halt once", async ({ ns }) => {
  const others = [..."abcde"].map((name) => deployment(name, { annotations: auto, envFrom: ["ConfigMap/app"] }));
  await adopt(ns, [app("A"), ...others]);
  await ns.apply(app("crash"));
  const args = ["reconcile", "--kubeconfig", ns.kubeconfig, "-n", ns.name, "--settle=0s", "--canary=1", "--wait"];

  const piped = await restamp([...args, "--soak=10m"]);
  expect(piped.stderr).toMatch(/^info: ConfigMap\/app in \S+: rolling out, 0 of 5 done, canary; Deployment\/a /m);
  expect(piped.stdout).toMatch(/^ConfigMap\/app in \S+: HALTED[^]*\n5 workloads: 1 failing, 4 blocked\n$/);
  expect(piped.stdout.match(/crash-loop/g)).toHaveLength(1);

  await ns.apply(app("B"));
  const drawn = await restamp(args, { terminal: true, env: { NO_COLOR: "1" } });
  expect(drawn).toMatchObject({ code: 0, stderr: expect.not.stringContaining("done") });
  expect(drawn.stdout).toMatch(/\] 1 of 5 done, wave 2[^]*5 workloads: 5 restarted\n$/);
});

test("an unreachable cluster is one line that names the server, and exit code 1", async ({ ns }) => {
  const server = `https://127.0.0.1:${(await freePorts(1))[0]}`;
  const kubeconfig = `${ns.kubeconfig}-unreachable`;
  await writeFile(kubeconfig, (await readFile(ns.kubeconfig, "utf8")).replace(ns.cluster.server, server));

  const { code, stdout, stderr } = await spawnRestamp(inject("bin"), ["reconcile", "--kubeconfig", kubeconfig]).done;
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr.match(/^error: .*$/gm)).toEqual([expect.stringContaining(server)]);
  expect(stderr).not.toMatch(/^\s+at /m);
});

test("the YAML library's debug variables do not make the bundle print a manifest", async ({ ns }) => {
  const file = `${ns.kubeconfig}-secret.yaml`;
  await writeFile(file, "apiVersion: v1\nkind: Secret\nmetadata: { name: db }\nstringData: { password: hunter2 }\n");
  const env = { LOG_TOKENS: "1", LOG_STREAM: "1" };

  const result = await spawnRestamp(inject("bin"), ["diff", "--rendered", file, file], { env }).done;
  expect(result.code).toBe(0);
  expect(result.stdout + result.stderr).not.toContain("hunter2");
});
