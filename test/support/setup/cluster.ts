import type { TestProject } from "vitest/node";
import { type Cluster, startControlPlane } from "../control-plane/start.ts";

declare module "vitest" {
  interface ProvidedContext {
    cluster: Cluster;
  }
}

export async function setup(project: TestProject): Promise<() => Promise<void>> {
  const { cluster, stop } = await startControlPlane();
  project.provide("cluster", cluster);
  return stop;
}
