import { describe, expect } from "vitest";
import type { Sandbox } from "../support/namespace.ts";
import { configMap, deployment } from "../support/objects.ts";
import { busyboxImage } from "./harness/images.ts";
import { untilSeen } from "./support/app.ts";
import { test as base, eventually } from "./support/fixtures.ts";
import { adopted, installChart } from "./support/install.ts";
import { prometheusFor } from "./support/prometheus.ts";

/** It is always Ready, and its API answers 500 while it has the value `bad`. It calls that API, and counts the answers. */
const script = `
trap 'exit 0' TERM
mkdir -p /www/cgi-bin; touch /200 /500
load() { cat /config/value > /loaded; }
trap load HUP; load
cat > /www/cgi-bin/api <<'END'
#!/bin/sh
read value < /loaded; [ "$value" = bad ] && code=500 || code=200
echo >> /$code; printf 'HTTP/1.0 %s X\\r\\n\\r\\n' $code
END
cat > /www/cgi-bin/metrics <<'END'
#!/bin/sh
printf 'HTTP/1.0 200 OK\\r\\nContent-Type: text/plain; version=0.0.4\\r\\n\\r\\n'
for code in 200 500; do echo "http_requests_total{code=\\"$code\\"} $(wc -l < /$code)"; done
END
chmod +x /www/cgi-bin/*
httpd -p 8080 -h /www
echo "value=$(cat /loaded)"; echo started
while :; do wget -qO- 127.0.0.1:8080/cgi-bin/api 2>/dev/null; sleep 1 & wait $!; done
`;

const settings = (value: string) => configMap("app", { value });
const api = (name: string, annotations = {}) =>
  deployment(name, {
    annotations: { "reloader.stakater.com/auto": "true", ...annotations },
    container: {
      image: busyboxImage,
      command: ["sh", "-c", script.replaceAll("$", "$$$$")],
      ports: [{ containerPort: 8080 }],
      volumeMounts: [{ name: "config", mountPath: "/config" }],
    },
    pod: { volumes: [{ name: "config", configMap: { name: "app" } }] },
  });

const requests = (more = "") => `sum(rate(http_requests_total{namespace="$namespace",pod=~"$pods"${more}}[10s]))`;
const errorsAt = (url: string) => ({
  name: "errors",
  interval: "2s",
  prometheus: { url, query: `${requests(',code=~"5.."')} / ${requests()}`, max: 0.01 },
});
const ping = { name: "api", interval: "1s", http: { port: 8080, path: "/cgi-bin/api" } };
const env = { RESTAMP_CANARY: "1", RESTAMP_SOAK: "5s", RESTAMP_SETTLE: "0s" };

const test = base.extend<{ prometheus: Awaited<ReturnType<typeof prometheusFor>> }>({
  async prometheus({ ns }, use) {
    const prometheus = await prometheusFor(ns);
    await prometheus.start();
    await use(prometheus);
    await prometheus.stop();
  },
});

async function deployed(ns: Sandbox, home: Sandbox, workloads, values: object) {
  await ns.apply(settings("1"), ...workloads);
  const names = workloads.map(({ metadata }) => metadata.name);
  await Promise.all(names.map((name) => ns.rolledOut("Deployment", name)));
  await installChart(home, { watch: [ns], env, values });
  await Promise.all(names.map((name) => adopted(ns, name)));
}

const messages = async (ns: Sandbox, reason: string) =>
  (await ns.list("Event")).filter((event) => event.reason === reason).map(({ message }) => message);

// Only on its own node can Prometheus run beside the pods.
describe.skipIf(process.env.E2E_KUBECONFIG)("with a real Prometheus", () => {
  const rulesFor = (url: string) => ({
    checks: [errorsAt(url)],
    workloads: [{ annotations: { "restamp.io/checks": "errors" } }],
  });

  test("a value that answers 500 stops at one workload of eight", async ({ ns, newNamespace, prometheus, cli }) => {
    const [names, home] = [[..."abcdefgh"], await newNamespace()];
    const restamp = async (...args: string[]) =>
      (await cli.start([...args, "-n", ns.name, "--state-namespace", home.name]).done).stdout;
    await deployed(
      ns,
      home,
      names.map((name) => api(name)),
      { rules: rulesFor(prometheus.url) },
    );
    await eventually(async () => expect(await restamp("explain", "deploy/a")).toContain("Check errors: pass (0)"));
    console.log(await restamp("explain", "deploy/a"), await restamp("doctor"));

    await ns.apply(settings("bad"));
    const reading = "the check errors failed: 1 is over 0.01";
    await eventually(async () => expect(await messages(ns, "Halted")).toHaveLength(7));
    console.log(await restamp("status"), await restamp("history"));
    expect(await restamp("history")).toContain(reading);
    const revisions = await Promise.all(names.map(async (name) => (await ns.revisions("Deployment", name)).length));
    expect(revisions.filter((count) => count > 1)).toHaveLength(1);
  });

  test("a stopped Prometheus holds the wave with no halt, until it is back", async ({
    ns,
    newNamespace,
    prometheus,
    cli,
  }) => {
    const home = await newNamespace();
    const status = async () => {
      const args = ["status", "-n", ns.name, "--state-namespace", home.name, "--output", "json"];
      return (await cli.start(args).done).stdout;
    };
    await deployed(ns, home, [api("a"), api("b")], { rules: rulesFor(prometheus.url) });
    await prometheus.stop();
    await ns.apply(settings("2"));
    await eventually(async () => expect(await status()).toContain("Prometheus cannot be reached (ECONNREFUSED)"));
    // Well past the soak, and the three readings that would have made a failure.
    const { rollout } = JSON.parse((await ns.get("Deployment", "a")).metadata.annotations["restamp.io/stamp"]);
    await eventually(() => expect(Date.now()).toBeGreaterThan(rollout.since + 20_000));
    console.log(await status());
    await untilSeen(ns, "b", ["1"]);
    expect(await ns.revisions("Deployment", "b")).toHaveLength(1);
    expect(await messages(ns, "Halted")).toEqual([]);

    await prometheus.start();
    await untilSeen(ns, "b", ["2"]);
  });
});

test("an http check judges a reload, which is reported only once the check has passed", async ({
  ns,
  newNamespace,
}) => {
  const annotations = { "restamp.io/strategy": "signal", "restamp.io/checks": "api" };
  const values = { allowReload: ["signal"], rules: { checks: [ping] } };
  await deployed(ns, await newNamespace(), [api("a", annotations)], values);
  const [pod] = await ns.pods("a");

  await ns.apply(settings("2"));
  await eventually(async () =>
    expect(await messages(ns, "ReloadedInPlace")).toEqual([expect.stringContaining("passed its checks")]),
  );
  await ns.apply(settings("bad"));
  const reading = `the check api failed: the pod ${pod!.metadata.name} answered HTTP 500 at /cgi-bin/api`;
  await eventually(async () => expect((await messages(ns, "RolloutFailed")).join()).toContain(reading));
  expect(await messages(ns, "ReloadedInPlace")).toHaveLength(1);
});
