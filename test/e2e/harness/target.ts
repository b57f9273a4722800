import { dirname, delimiter } from "node:path";
import { fileURLToPath } from "node:url";
import type { Cluster } from "../../support/control-plane/start.ts";

export const root = fileURLToPath(new URL("../../..", import.meta.url));

/** On every namespace and cluster-wide object that the tests make. */
export const testLabel = "restamp.test/e2e";

/** A cluster with real nodes, and the name under which they have Restamp's image. That name with `-git` is the variant. */
export interface Target {
  cluster: Cluster;
  image: string;
}

/** The environment of the tests. Whatever they start finds this cluster, and never the user's own. */
export function targetEnv(target: Target): NodeJS.ProcessEnv {
  const { kubeconfig, binaries } = target.cluster;
  const PATH = [process.env.PATH, ...new Set(Object.values(binaries).map(dirname))].join(delimiter);
  return { ...process.env, PATH, KUBECONFIG: kubeconfig, E2E_TARGET: JSON.stringify(target) };
}

export function currentTarget(): Target {
  if (!process.env.E2E_TARGET) throw new Error("These tests need a node. Run them with `npm run test:e2e`.");
  return JSON.parse(process.env.E2E_TARGET);
}
