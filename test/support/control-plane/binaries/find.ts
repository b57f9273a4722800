import { resolve } from "node:path";
import { cacheDirectory, cacheEntry, installIntoCache } from "./cache.ts";
import { type Binaries, type Component, components } from "./components.ts";
import { condaArguments, condaInstallers } from "./conda.ts";
import { releaseInstallers, type ReleaseOptions } from "./releases.ts";
import { directoryWith, pathDirectories } from "./search.ts";

export interface FindOptions {
  env?: NodeJS.ProcessEnv;
  releases?: ReleaseOptions;
  report?: (progress: string) => void;
}

/**
 * Looks in `KUBEBUILDER_ASSETS`, on PATH and in the cache. It installs the rest into the cache from conda-forge or,
 * for someone with no conda tool, from the projects' own releases.
 */
export async function findBinaries(options: FindOptions = {}): Promise<Binaries> {
  const { env = process.env, releases, report = console.error } = options;
  const cache = cacheDirectory(env);
  const provided = [...(env.KUBEBUILDER_ASSETS ? [env.KUBEBUILDER_ASSETS] : []), ...pathDirectories(env)];
  const homeOf = (component: Component): string | undefined =>
    directoryWith(component.programs, [...provided, cacheEntry(cache, component)]);
  const missing = (): Component[] => components.filter((component) => homeOf(component) === undefined);

  const conda = condaInstallers(env);
  const failures: string[] = [];
  for (const installer of conda.length > 0 ? conda : releaseInstallers(releases)) {
    const wanted = missing();
    if (wanted.length === 0) break;
    report(`Installing ${wanted.flatMap(({ programs }) => programs).join(", ")} from ${installer.name} into ${cache}`);
    try {
      await installIntoCache(cache, wanted, installer);
    } catch (error) {
      failures.push(`Installing from ${installer.name} failed: ${(error as Error).message}`);
    }
  }
  if (missing().length > 0) throw new Error([advice(missing()), ...failures].join("\n"));

  return Object.fromEntries(
    components.flatMap((component) => component.programs.map((name) => [name, resolve(homeOf(component)!, name)])),
  ) as Binaries;
}

function programList(wanted: Component[]): string {
  return wanted.map(({ programs, condaVersion }) => `${programs.join(" and ")} ${condaVersion}`).join(", ");
}

function advice(wanted: Component[]): string {
  return [
    `The local control plane needs ${programList(wanted)}.`,
    "Put them in one directory, and add it to PATH or name it in KUBEBUILDER_ASSETS. With micromamba:",
    `  micromamba ${condaArguments(wanted, "~/restamp-tools").join(" ")}`,
    "  export KUBEBUILDER_ASSETS=~/restamp-tools/bin",
  ].join("\n");
}
