import type { TestProject } from "vitest/node";
import type { Binaries } from "../control-plane/binaries/components.ts";
import { findBinaries } from "../control-plane/binaries/find.ts";

declare module "vitest" {
  interface ProvidedContext {
    binaries: Binaries;
  }
}

export async function setup(project: TestProject): Promise<void> {
  project.provide("binaries", await findBinaries());
}
