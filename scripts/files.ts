import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** Text by path, relative to the project's root. */
export type Files = Record<string, string>;

export function inProject(path: string): string {
  return fileURLToPath(new URL(`../${path}`, import.meta.url));
}

export function readProjectFile(path: string): string {
  return readFileSync(inProject(path), "utf8");
}
