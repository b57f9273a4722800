import { inject, test as base } from "vitest";
import { tolerate } from "../../support/control-plane/api.ts";
import { eventually as poll } from "../../support/eventually.ts";
import { Sandbox } from "../../support/namespace.ts";
import { passArgs, type Report, reportOf, type RunOptions, spawnRestamp } from "../../support/restamp.ts";
import { currentTarget, testLabel } from "../harness/target.ts";

/** Real pods take far longer than simulated ones, above all on a busy machine. */
export function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  return poll(check, { timeout: 180_000 });
}

/** The bundled command line, run on this machine against the test's namespace. */
export interface Cli {
  /** Any command, with `KUBECONFIG` set. A process that is still running when the test ends is killed. */
  start(args: string[], options?: RunOptions): ReturnType<typeof spawnRestamp>;
  /** One pass that does not wait for quiet. */
  reconcile(args?: string[], options?: RunOptions): Promise<Report>;
}

interface Fixtures {
  /** Makes a namespace that is deleted after the test. If the test fails, its pods, Events and logs are printed. */
  newNamespace(name?: string): Promise<Sandbox>;
  /** For the test's workloads. */
  ns: Sandbox;
  cli: Cli;
}

export const test = base.extend<Fixtures>({
  async newNamespace({ task }, use) {
    const made: Sandbox[] = [];
    await use(async (name) => {
      const ns = await Sandbox.create(currentTarget().cluster, name, { [testLabel]: "true" });
      made.push(ns);
      // Until its account exists, a pod is refused and its controller backs off.
      await eventually(() => ns.api.get(`/api/v1/namespaces/${ns.name}/serviceaccounts/default`));
      return ns;
    });
    for (const ns of made) {
      if (task.result?.state === "fail") console.error(`${task.name}\n${await describe(ns)}`);
      await ns.api.delete(`/api/v1/namespaces/${ns.name}`).catch(tolerate(404));
      for (const kind of ["clusterrolebindings", "clusterroles"]) {
        const query = new URLSearchParams({ labelSelector: `${testLabel}=${ns.name}` });
        await ns.api.delete(`/apis/rbac.authorization.k8s.io/v1/${kind}?${query}`);
      }
    }
  },

  ns: async ({ newNamespace }, use) => use(await newNamespace()),

  async cli({ ns }, use) {
    const started: ReturnType<typeof spawnRestamp>[] = [];
    const start: Cli["start"] = (args, options = {}) => {
      // A command would otherwise join the install of another test, since they share the cluster.
      const own = { PATH: process.env.PATH, KUBECONFIG: ns.kubeconfig, RESTAMP_STATE_NAMESPACE: ns.name };
      const env = { ...own, ...options.env };
      started.push(spawnRestamp(inject("bin"), args, { ...options, env }));
      return started.at(-1)!;
    };
    await use({
      start,
      reconcile: async (args = [], options) => reportOf(await start([...passArgs(ns), ...args], options).done),
    });
    for (const { child } of started) child.kill("SIGKILL");
  },
});

async function describe(ns: Sandbox): Promise<string> {
  const commands = [
    ["get", "pods,jobs,events"],
    ["logs", "--selector=app.kubernetes.io/name", "--all-containers", "--prefix", "--tail=30"],
  ];
  const outputs = await Promise.all(commands.map((args) => ns.kubectl(args).catch((error) => error.message)));
  return [`In ${ns.name}:`, ...outputs].join("\n");
}
