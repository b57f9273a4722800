import type { Address, Api } from "../../src/kube/api.ts";
import { connect, type ConnectOptions } from "../../src/kube/connect.ts";
import type { Logger } from "../../src/util/logger.ts";
import { type FaultProxy, startProxy } from "./proxy.ts";
import { type Sandbox, test as base } from "./sandbox.ts";

export const configMaps = { apiVersion: "v1", plural: "configmaps" };
export const secrets = { apiVersion: "v1", plural: "secrets" };

export function at(ns: Sandbox, name: string, resource = configMaps): Address {
  return { resource, namespace: ns.name, name };
}

/** What a promise rejects with. */
export function failureOf(promise: Promise<unknown>): Promise<any> {
  return promise.then(
    () => Promise.reject(new Error("expected a failure")),
    (error) => error,
  );
}

interface Fixtures {
  /** A fault proxy, whose kubeconfig is that of `ns`. */
  proxy: FaultProxy;
  log: Logger & { lines: string[] };
  /** Connects Restamp's client, with next to no backoff and none of this machine's environment. */
  open(options: Partial<ConnectOptions>): Promise<Api>;
  /** Restamp's client, through `proxy`. */
  api: Api;
}

export const test = base.extend<Fixtures>({
  proxy: async ({ ns }, use) => {
    const proxy = await startProxy(ns.cluster, ns.kubeconfig);
    await use(proxy);
    await proxy.close();
  },
  // eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's dependencies from this pattern
  log: async ({}, use) => {
    const lines: string[] = [];
    const write = (line: string): void => void lines.push(line);
    await use({ lines, debug: write, info: write, warn: write, error: write });
  },
  open: async ({ log }, use) => {
    const opened: Api[] = [];
    await use(async (options) => {
      const timings = { minBackoffMs: 1, maxBackoffMs: 5, ...options.timings };
      const api = await connect({ env: {}, userAgent: "restamp/test", log, ...options, timings });
      opened.push(api);
      return api;
    });
    for (const api of opened) api.close();
  },
  api: async ({ open, proxy }, use) => use(await open({ kubeconfig: proxy.kubeconfig })),
});
