import { expect, test } from "vitest";
import { Metrics } from "../../../src/telemetry/metrics.ts";
import { outcome, restarted, result } from "./outcomes.ts";

const failed = (path: string) => outcome(path, { outcome: "failed", cause: "read" });

async function samples(name: string, ...passes: ReturnType<typeof result>[]): Promise<string[]> {
  const metrics = new Metrics({ countByNamespace: false, isRehearsal: false });
  for (const pass of passes) metrics.passed(pass);
  const lines = (await metrics.text()).split("\n").filter((line) => line.startsWith(name));
  return lines.map((line) => line.slice(name.length));
}

test("a narrow pass replaces the workloads of its namespaces, and keeps the others", async () => {
  const whole = result([restarted("a/web"), failed("b/web"), failed("c/web")]);
  expect(await samples("restamp_workloads", whole, result([outcome("a/web")], { only: ["a", "b"] }))).toEqual([
    '{kind="Deployment",outcome="current",cause="unchanged"} 1',
    '{kind="Deployment",outcome="failed",cause="read"} 1',
  ]);
});

test("with no workloads left the gauge still has a series, to replace those on a Pushgateway", async () => {
  expect(await samples("restamp_workloads", result([failed("a/web")]), result([]))).toEqual([
    '{kind="Deployment",outcome="current",cause="unchanged"} 0',
  ]);
});

test.for([
  ["one tenant's workload failed", true, result([failed("a/web"), outcome("b/web")])],
  ["nothing has opted in", true, result([])],
  ["every workload failed", false, result([failed("a/web"), failed("b/web")])],
  ["a list failed", false, result([outcome("b/web")], { errors: ["forbidden"] })],
  ["it covered some namespaces only", false, result([outcome("b/web")], { only: ["b"] })],
] as const)("a pass in which %s sets the last success: %s", async ([, success, pass]) => {
  expect(await samples("restamp_last_success_timestamp_seconds", pass)).toHaveLength(success ? 1 : 0);
});

test("only a workload with no pod and config that is known to be old is down, until a pass sees it recover", async () => {
  const old = { outcome: "deferred", cause: "window", changed: ["Secret/db"], since: 5000, ready: 0, wanted: 2 } as any;
  const pass = result([
    outcome("a/down", old),
    outcome("a/serving", { ...old, ready: 1 }),
    outcome("a/scaled-to-zero", { ...old, wanted: 0 }),
    outcome("a/doubtful", { ...old, outcome: "stale", cause: "suspected" }),
  ]);
  const down = [" 0", '{namespace="a",workload="Deployment/down",cause="window"} 1'];
  expect(await samples("restamp_down_on_old_config", pass, result([], { only: ["b"] }))).toEqual(down);
  expect(await samples("restamp_down_on_old_config", pass, result([], { only: ["a"] }))).toEqual([" 0"]);
});

test.for(["stalled", "check-unknown"])("a change with a workload whose cause is %s is stalled", async (cause) => {
  const steps = [{ source: "Secret/db", state: "waiting", runs: "previous" }];
  expect(await samples("restamp_change_workloads{", result([outcome("a/web", { cause, steps } as any)]))).toEqual([
    'namespace="a",source="Secret/db",phase="stalled",wave="none",state="waiting"} 1',
  ]);
});

test("of a thousand workloads that wait, the two hundred oldest are named", async () => {
  const waiting = Array.from({ length: 1000 }, (_, index) =>
    outcome(`a/w${index}`, { outcome: "deferred", cause: "hold", changed: ["Secret/db"], since: 1e6 - index * 1000 }),
  );
  const seconds = (await samples("restamp_waiting_since_timestamp_seconds{", result(waiting))).map((line) =>
    Number(line.split(" ").at(-1)),
  );
  expect([seconds.length, Math.max(...seconds)]).toEqual([200, 200]);
});

test("Reloader's counter starts at zero, and has no namespaces unless asked", async () => {
  expect(await samples("reloader_reload_executed_total", result([restarted("a/web"), failed("a/db")]))).toEqual([
    '{success="true"} 1',
    '{success="false"} 0',
  ]);
});

test("a certificate whose renewal is kept back has a series until it is let through", async () => {
  const name = "restamp_certificate_expiry_timestamp_seconds";
  const held = result([outcome("a/web", { outcome: "deferred", cause: "hold", expiresAt: 5000 })]);
  expect(await samples(name, held)).toContain('{namespace="a",workload="Deployment/web"} 5');
  expect(await samples(name, held, result([restarted("a/web")]))).toEqual([" 0"]);
});
