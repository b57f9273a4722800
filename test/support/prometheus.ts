import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { cacheDirectory, cacheEntry, type Installer, installIntoCache } from "./control-plane/binaries/cache.ts";
import type { Component } from "./control-plane/binaries/components.ts";
import { directoryWith, pathDirectories } from "./control-plane/binaries/search.ts";
import { Daemon, freePorts, run } from "./control-plane/processes.ts";
import { scratchDirectory } from "./control-plane/scratch.ts";

const programs = ["prometheus", "promtool"];
const component = { condaPackage: "prometheus", condaVersion: "debian", programs } as Component;

/** conda-forge's package has no promtool. Debian's is only unpacked, which takes no root and starts no service. */
const debian: Installer = {
  name: "Debian's packages",
  async install(_, directory) {
    const [apt, bin] = [join(directory, "apt"), join(directory, "usr/bin")];
    await mkdir(join(apt, "lists/partial"), { recursive: true });
    const own = [`-oDir::State::Lists=${apt}/lists`, `-oDir::Cache=${apt}`];
    // One unreachable source fails the update, though the others may have the package.
    await run("apt-get", [...own, "update"]).catch((error: Error) => console.error(error.message));
    // Newer releases have promtool in a package of its own.
    for (const name of programs) {
      if (directoryWith([name], [bin])) continue;
      await run("apt-get", [...own, "download", name], { cwd: apt });
      const file = (await readdir(apt)).find((each) => each.startsWith(`${name}_`))!;
      await run("dpkg-deb", ["--extract", join(apt, file), directory]);
    }
    await rm(apt, { recursive: true });
    return bin;
  },
};

/** The path of one of Prometheus' programs, from PATH or the cache, into which it is installed if it is in neither. */
export async function findPrometheus(program: "prometheus" | "promtool"): Promise<string> {
  const cache = cacheDirectory(process.env);
  const home = () => directoryWith(programs, [...pathDirectories(process.env), cacheEntry(cache, component)]);
  if (!home()) {
    await installIntoCache(cache, [component], debian).catch((cause: Error) => {
      throw new Error(`Put prometheus and promtool on PATH. Installing from ${debian.name} failed: ${cause.message}`);
    });
  }
  return join(home()!, program);
}

/** A real Prometheus on loopback that scrapes one port, as the shipped PodMonitor does but far more often. */
export async function startPrometheus(target: number, ruleGroups: object[] = []) {
  const [scratch, [port]] = [scratchDirectory("restamp-prometheus-"), await freePorts(1)];
  const targets = [{ targets: [`127.0.0.1:${target}`], labels: { namespace: "restamp-system" } }];
  const config = {
    global: { scrape_interval: "1s", evaluation_interval: "1s" },
    rule_files: ["rules.yaml"],
    scrape_configs: [{ job_name: "restamp", honor_labels: true, static_configs: targets }],
  };
  await writeFile(join(scratch.path, "prometheus.yml"), stringify(config));
  await writeFile(join(scratch.path, "rules.yaml"), stringify({ groups: ruleGroups }));
  const args = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=127.0.0.1:${port}`];
  const daemon = new Daemon(await findPrometheus("prometheus"), args, scratch.path);

  const get = async (path: string, parameters: Record<string, string>): Promise<any> => {
    const response = await fetch(`http://127.0.0.1:${port}/api/v1/${path}?${new URLSearchParams(parameters)}`);
    if (!response.ok) throw new Error(await response.text());
    return ((await response.json()) as any).data;
  };
  /** Each series as its labels and `value`. */
  const query = async (expr: string): Promise<Record<string, any>[]> =>
    (await get("query", { query: expr })).result.map(({ metric, value }: any) => ({ ...metric, value: +value[1] }));
  await daemon.ready(() => query("1 + up"));
  return { get, query, stop: () => daemon.kill().then(() => scratch.remove()) };
}
