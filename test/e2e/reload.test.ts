import { expect } from "vitest";
import { configMap, deployment } from "../support/objects.ts";
import { busyboxImage } from "./harness/images.ts";
import { logOf } from "./support/app.ts";
import { eventually, test } from "./support/fixtures.ts";

const allow = ["--allow-reload", "signal,http", "--settle", "0s"];
const settings = (value: string) => configMap("app", { value });

/** It reads its file at the start, on SIGHUP and on a POST. It refuses the value `bad`. */
const script = `
trap 'exit 0' TERM
load() { echo "loaded $(cat /config/value)"; }
[ -n "$DEAF" ] || trap load HUP
mkdir -p /www/cgi-bin
cat > /www/cgi-bin/reload <<'END'
#!/bin/sh
if [ "$(cat /config/value)" = bad ]; then printf 'HTTP/1.0 500 No\\r\\n\\r\\nnever-shown'; else kill -HUP 1; printf 'HTTP/1.0 200 OK\\r\\n\\r\\n'; fi
END
chmod +x /www/cgi-bin/reload
httpd -p 8080 -h /www
load
while :; do sleep 86400 & wait $!; done
`;

function reloading(name: string, annotations: Record<string, string>, { replicas = 1, env = [] as object[] } = {}) {
  return deployment(name, {
    annotations: { "reloader.stakater.com/auto": "true", ...annotations },
    replicas,
    container: {
      image: busyboxImage,
      command: ["sh", "-c", script.replaceAll("$", "$$$$")],
      env,
      ports: [{ containerPort: 8080 }],
      volumeMounts: [{ name: "config", mountPath: "/config" }],
    },
    pod: { volumes: [{ name: "config", configMap: { name: "app" } }] },
  });
}

/** Every value that each pod's process has loaded, in order. */
async function loaded(ns, name: string): Promise<string[][]> {
  const logs = await Promise.all((await ns.pods(name)).map((pod) => logOf(ns, pod, "app")));
  return logs.map((log) => [...log.matchAll(/^loaded (.*)$/gm)].map((match) => match[1]));
}

async function adopt(ns, cli, ...workloads) {
  await ns.apply(settings("1"), ...workloads);
  for (const { metadata } of workloads) await ns.rolledOut("Deployment", metadata.name);
  await cli.reconcile(allow);
  await ns.nextSecond();
}

test("a signal reaches each pod only once it has the new file, and restarts nothing", async ({ ns, cli }) => {
  await adopt(ns, cli, reloading("web", { "restamp.io/strategy": "signal" }, { replicas: 2 }));
  await ns.apply(settings("2"));
  expect(await cli.reconcile(allow)).toMatchObject({ code: 0, outcomes: { web: "reloaded" } });
  expect(await loaded(ns, "web")).toEqual([
    ["1", "2"],
    ["1", "2"],
  ]);
  expect(await ns.revisions("Deployment", "web")).toHaveLength(1);
  expect((await ns.list("Event")).filter(({ reason }) => reason === "ReloadedInPlace")).toHaveLength(1);
});

test("a process that does not handle the signal is restarted instead", async ({ ns, cli }) => {
  await adopt(ns, cli, reloading("web", { "restamp.io/strategy": "signal" }, { env: [{ name: "DEAF", value: "1" }] }));
  await ns.apply(settings("2"));
  const report = await cli.reconcile([...allow, "--wait"]);
  expect(report.row("web")).toMatchObject({
    outcome: "restarted",
    reason: expect.stringContaining("does not handle SIGHUP"),
  });
  await eventually(async () => expect(await loaded(ns, "web")).toEqual([["2"]]));
});

test("a reload that the application rejects stops at that pod and halts the rest, until the fix", async ({
  ns,
  cli,
}) => {
  const http = { "restamp.io/strategy": "http", "restamp.io/reload-url": ":8080/cgi-bin/reload" };
  const careful = [...allow, "--wait", "--canary", "1", "--soak", "1s"];
  await adopt(ns, cli, reloading("a", http, { replicas: 2 }), reloading("b", http));
  await ns.apply(settings("bad"));
  const report = await cli.reconcile(careful);
  expect(report).toMatchObject({ code: 1, outcomes: { a: "stale", b: "blocked" } });
  expect(report.row("a").reason).toContain("rejected the reload");
  expect(report.stdout + report.stderr).not.toContain("never-shown");

  await ns.apply(settings("2"));
  expect(await cli.reconcile(careful)).toMatchObject({ code: 0, outcomes: { a: "reloaded", b: "reloaded" } });
  expect([...(await loaded(ns, "a")), ...(await loaded(ns, "b"))]).toEqual([
    ["1", "2"],
    ["1", "2"],
    ["1", "2"],
  ]);
});
