import { rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { run } from "../processes.ts";
import type { Installer } from "./cache.ts";
import { type Component, condaSpec } from "./components.ts";
import { directoryWith, pathDirectories } from "./search.ts";

/** One installer for each of micromamba, mamba and conda that is on PATH. */
export function condaInstallers(env: NodeJS.ProcessEnv): Installer[] {
  return ["micromamba", "mamba", "conda"].flatMap((name) => {
    const home = directoryWith([name], pathDirectories(env));
    if (home === undefined) return [];
    const install: Installer["install"] = async (components, directory) => {
      const prefix = join(directory, "env");
      // A package cache of its own: concurrent runs cannot collide in it, and the user's stays as it was.
      const packages = join(directory, "packages");
      await run(resolve(home, name), condaArguments(components, prefix), {
        env: { ...env, CONDA_PKGS_DIRS: packages },
      });
      await rm(packages, { recursive: true, force: true });
      return join(prefix, "bin");
    };
    return [{ name: `conda-forge with ${name}`, install }];
  });
}

export function condaArguments(components: Component[], prefix: string): string[] {
  const channel = ["--override-channels", "--channel", "conda-forge"];
  return ["create", "--yes", "--quiet", "--prefix", prefix, ...channel, ...components.map(condaSpec)];
}
