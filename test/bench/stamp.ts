import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { stringify } from "yaml";
import { inScratch } from "../../src/git/scratch.ts";
import { configMap, deployment } from "../support/objects.ts";

export interface StampTimes {
  /** 5,000 workloads in 2,000 files. */
  fullSeconds: number;
  /** 500 in 200. */
  tenthSeconds: number;
  ratio: number;
}

/** Whole-process times of a first `stamp`, which edits every file. `bin` is the built bundle. */
export async function benchmarkStamp(bin: string): Promise<StampTimes> {
  const tenthSeconds = await timeStamp(bin, 500, 200);
  const fullSeconds = await timeStamp(bin, 5000, 2000);
  return { fullSeconds, tenthSeconds, ratio: fullSeconds / tenthSeconds };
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
