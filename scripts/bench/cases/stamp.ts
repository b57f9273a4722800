import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { stringify } from "yaml";
import { inScratch } from "../../../src/repo/git/process.ts";
import { configMap, deployment } from "../../../test/support/objects.ts";
import type { Bench } from "../bench.ts";
import { median, repeat } from "../measure.ts";

/** Whole-process times of a first `stamp`, which edits every file. */
export async function stamp(bench: Bench): Promise<void> {
  const { programs, report, settings } = bench;
  const files = bench.scaled(2000);
  const pairs = await repeat(Math.min(settings.runs, 3), async () => ({
    tenth: await timeStamp(programs.restamp, Math.ceil(settings.workloads / 10), Math.ceil(files / 10)),
    full: await timeStamp(programs.restamp, settings.workloads, files),
  }));
  report.heading(`stamp: ${settings.workloads} workloads in ${files} files`);
  report.line("A tenth of them", `${median(pairs.map(({ tenth }) => tenth)).toFixed(2)} s`);
  report.target("Stamp time", median(pairs.map(({ full }) => full)), 10, " s");
  report.target("Stamp time against a tenth", median(pairs.map(({ full, tenth }) => full / tenth)), 12, " times");
}

async function timeStamp(bin: string, workloads: number, files: number): Promise<number> {
  return inScratch(async (top) => {
    for (let file = 0; file < files; file++) {
      const namespace = `team-${file % 100}`;
      const documents = [];
      for (let app = file; app < workloads; app += files) documents.push(...appOf(`app-${app}`, namespace));
      mkdirSync(join(top, namespace), { recursive: true });
      writeFileSync(join(top, namespace, `apps-${file}.yaml`), documents.join("---\n"));
    }

    const start = performance.now();
    const { stdout } = await promisify(execFile)(process.execPath, [bin, "stamp", top, "--output", "json"], {
      maxBuffer: 2 ** 26,
    });
    const seconds = (performance.now() - start) / 1000;
    const { summary } = JSON.parse(stdout);
    if (summary.restamped !== workloads)
      throw new Error(`expected ${workloads} stamps, got ${JSON.stringify(summary)}`);
    return seconds;
  });
}

/** A Deployment and its 2 KB ConfigMap, as in the reference fleet. */
function appOf(name: string, namespace: string): string[] {
  const settings = Array.from({ length: 20 }, (_, key) => [`SETTING_${key}`, `${name}-${key}-`.padEnd(90, "x")]);
  return [
    configMap(name, Object.fromEntries(settings)),
    deployment(name, { annotations: { "reloader.stakater.com/auto": "true" }, envFrom: [`ConfigMap/${name}`] }),
  ].map((object) => stringify({ ...object, metadata: { ...object.metadata, namespace } }));
}
