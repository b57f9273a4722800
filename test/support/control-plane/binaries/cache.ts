import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative, resolve } from "node:path";
import { scratchDirectory } from "../scratch.ts";
import type { Component } from "./components.ts";
import { directoryWith } from "./search.ts";

export interface Installer {
  name: string;
  /** Installs into an empty directory, and returns the directory inside it that holds the programs. */
  install(components: Component[], directory: string): Promise<string>;
}

export function cacheDirectory(env: NodeJS.ProcessEnv): string {
  return resolve(env.XDG_CACHE_HOME || join(env.HOME || homedir(), ".cache"), "restamp");
}

/** A symbolic link to the component's programs. It exists only once they are complete. */
export function cacheEntry(cache: string, component: Component): string {
  return join(cache, `${component.condaPackage}-${component.condaVersion}`);
}

/**
 * Each run installs into a directory of its own and then links it into place, which is atomic. So no lock can go
 * stale, nobody sees half an install, and of two concurrent runs the slower one discards its copy.
 */
export async function installIntoCache(cache: string, components: Component[], installer: Installer): Promise<void> {
  mkdirSync(cache, { recursive: true });
  const staging = scratchDirectory("install-", cache);
  let linked = false;
  try {
    const bin = await installer.install(components, staging.path);
    const absent = components.flatMap(({ programs }) => programs).filter((name) => !directoryWith([name], [bin]));
    if (absent.length > 0) throw new Error(`it did not provide ${absent.join(", ")}`);
    for (const component of components) linked = link(cache, component, bin) || linked;
  } finally {
    if (linked) staging.keep();
    else staging.remove();
  }
}

function link(cache: string, component: Component, bin: string): boolean {
  const entry = cacheEntry(cache, component);
  if (directoryWith(component.programs, [entry])) return false;
  try {
    symlinkSync(relative(cache, bin), entry);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    if (directoryWith(component.programs, [entry])) return false;
    // A cache cleaner has removed what the old link led to.
    rmSync(entry, { recursive: true, force: true });
    return link(cache, component, bin);
  }
}
