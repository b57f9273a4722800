import { pathToFileURL } from "node:url";
import { inject } from "vitest";
import type { Program } from "../support/restamp.ts";

/** The first release's command line, which runs in this process. `setup.ts` builds it. */
export const firstRelease: Program = (await import(pathToFileURL(inject("firstRelease")).href)).main;

export const versions = [
  { name: "the first release", program: firstRelease },
  { name: "today's code", program: undefined },
];
