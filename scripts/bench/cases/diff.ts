import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { delimiter, dirname, join } from "node:path";
import pMap from "p-map";
import { stringify } from "yaml";
import { inScratch } from "../../../src/repo/git/process.ts";
import { findBinaries } from "../../../test/support/control-plane/binaries/find.ts";
import { run } from "../../../test/support/control-plane/processes.ts";
import { configMap, deployment } from "../../../test/support/objects.ts";
import type { Bench } from "../bench.ts";
import { median, repeat } from "../measure.ts";

type Files = Record<string, string | object[]>;

/** A repository whose working tree differs from its one commit in one ConfigMap. */
interface Repository {
  top: string;
  env: Record<string, string>;
  /** The seconds that a command takes. Its output must hold `expected`. */
  time: (args: string[], expected: string) => Promise<number>;
  /** A run of its own, since the probe that reads the peak slows the start. */
  peakMiB: (args: string[], expected: string) => Promise<number>;
}

const mean = (values: number[]): number => values.reduce((sum, value) => sum + value) / values.length;

const app = (name: string, value: string): object[] => [
  configMap(`${name}-config`, { value }),
  deployment(name, { annotations: { "reloader.stakater.com/auto": "true" }, envFrom: [`ConfigMap/${name}-config`] }),
];

/** Whole-process figures of `diff` for a one-file change. It needs no control plane. */
export async function diff(bench: Bench): Promise<void> {
  const { report } = bench;

  const count = bench.scaled(200);
  report.heading(`diff: one file changes among ${count} Flux applications, half charts and half overlays`);
  await inRepository(
    bench,
    applications(count),
    { "overlays/app-0/all.yaml": app("app-0", "new") },
    async (repository) => {
      const pairs = await repeat(bench.settings.runs, async () => ({
        tools: await timeTools(repository, count),
        all: await repository.time(["diff", "HEAD", "--all"], "restarted"),
        // The baseline is long enough to even out a busy moment of the machine, and one run of this is not.
        reached: mean(await repeat(5, () => repository.time(["diff", "HEAD"], "restarted"))),
      }));
      const seconds = (field: keyof (typeof pairs)[0]): string =>
        `${median(pairs.map((pair) => pair[field])).toFixed(2)} s`;
      report.line("helm and kustomize, both revisions", seconds("tools"));
      report.line("diff --all", seconds("all"));
      report.line("diff", seconds("reached"));
      report.target(
        "Diff against rendering both whole",
        median(pairs.map(({ reached, tools }) => reached / tools)),
        0.15,
        " times",
      );
    },
  );

  const clusters = bench.scaled(3000);
  report.heading(`diff and stamp: ${clusters} cluster folders with the same workload, against a tenth of them`);
  const timeClusters = (size: number): Promise<number[]> => {
    const files = Object.fromEntries(
      Array.from({ length: size }, (_, index) => index).flatMap((index) =>
        app("web", "old").map((object, part) => [`clusters/c${index}/${part}.yaml`, [object]]),
      ),
    );
    return inRepository(bench, files, { "clusters/c0/0.yaml": app("web", "new").slice(0, 1) }, async ({ time }) => [
      await time(["diff", "HEAD"], "restarted"),
      await time(["stamp", "."], "restamped"),
    ]);
  };
  const [tenth, whole] = [await timeClusters(Math.ceil(clusters / 10)), await timeClusters(clusters)];
  for (const [index, command] of ["Diff", "Stamp"].entries()) {
    report.line(`${command}, a tenth and all`, `${tenth[index]!.toFixed(2)} s and ${whole[index]!.toFixed(2)} s`);
    report.target(`${command} growth with clusters`, whole[index]! / tenth[index]!, 12, " times");
  }

  report.heading("diff: 30 MB of CRDs beside one workload");
  const files = { "crds.yaml": crds(30e6), "web.yaml": app("web", "old") };
  const { seconds, peakMiB } = await inRepository(
    bench,
    files,
    { "web.yaml": app("web", "new") },
    async (repository) => ({
      seconds: await repository.time(["diff", "HEAD"], "restarted"),
      peakMiB: await repository.peakMiB(["diff", "HEAD"], "restarted"),
    }),
  );
  report.line("Time", `${seconds.toFixed(2)} s`);
  report.target("Diff memory beside CRDs", peakMiB, 400, " MiB");
}

/** Ten applications share each namespace. The even ones are overlays, and the odd ones are charts. */
function applications(count: number): Files {
  const files: Files = {};
  for (let index = 0; index < count; index++) {
    const name = `app-${index}`;
    const [metadata, sourceRef] = [
      { name, namespace: "flux-system" },
      { kind: "GitRepository", name: "flux-system" },
    ];
    const targetNamespace = `team-${Math.floor(index / 10)}`;
    if (index % 2 === 0) {
      const spec = { path: `overlays/${name}`, sourceRef, targetNamespace };
      files[`cluster/${name}.yaml`] = [
        { apiVersion: "kustomize.toolkit.fluxcd.io/v1", kind: "Kustomization", metadata, spec },
      ];
      files[`overlays/${name}/kustomization.yaml`] = [{ resources: ["all.yaml"] }];
      files[`overlays/${name}/all.yaml`] = app(name, "old");
    } else {
      const spec = { chart: { spec: { chart: `charts/${name}`, sourceRef } }, targetNamespace };
      files[`cluster/${name}.yaml`] = [
        { apiVersion: "helm.toolkit.fluxcd.io/v2", kind: "HelmRelease", metadata, spec },
      ];
      files[`charts/${name}/Chart.yaml`] = [{ apiVersion: "v2", name, version: "1.0.0" }];
      files[`charts/${name}/values.yaml`] = [{ value: "old" }];
      files[`charts/${name}/templates/all.yaml`] = app(name, "is {{ .Values.value }}");
    }
  }
  return files;
}

function crds(bytes: number): string {
  const properties = Object.fromEntries(
    Array.from({ length: 2000 }, (_, index) => [`field${index}`, { type: "string" }]),
  );
  const spec = { versions: [{ name: "v1", schema: { openAPIV3Schema: { properties } } }] };
  const one = `---\n${stringify({ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata: { name: "a" }, spec })}`;
  return one.repeat(Math.floor(bytes / one.length));
}

/** The bare tools over every application twice, on all cores, with nothing parsed or compared. */
async function timeTools({ top, env }: Repository, count: number): Promise<number> {
  const start = performance.now();
  await pMap(
    Array.from({ length: 2 * count }, (_, index) => index % count),
    (index) =>
      index % 2 === 0
        ? run("kustomize", ["build", join(top, `overlays/app-${index}`)], { env })
        : run("helm", ["template", join(top, `charts/app-${index}`)], { env }),
    { concurrency: availableParallelism() },
  );
  return (performance.now() - start) / 1000;
}

async function inRepository<T>(
  { programs }: Bench,
  files: Files,
  change: Files,
  use: (repository: Repository) => Promise<T>,
): Promise<T> {
  const { helm, kustomize } = await findBinaries();
  const env = { PATH: [dirname(helm), dirname(kustomize), process.env.PATH].join(delimiter), HOME: programs.directory };
  return inScratch(async (top) => {
    const write = (all: Files): void => {
      for (const [name, content] of Object.entries(all)) {
        mkdirSync(dirname(join(top, name)), { recursive: true });
        writeFileSync(
          join(top, name),
          typeof content === "string" ? content : content.map((each) => stringify(each)).join("---\n"),
        );
      }
    };
    write(files);
    const author = ["-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"];
    for (const args of [["init"], ["add", "."], ["commit", "--quiet", "--message=First"]])
      await run("git", [...author, ...args], { cwd: top, env });
    write(change);

    const usage = join(programs.directory, `${randomUUID()}.json`);
    const time = async (args: string[], expected: string, nodeFlags: string[] = []): Promise<number> => {
      const start = performance.now();
      const stdout = await run(process.execPath, [...nodeFlags, programs.restamp, ...args], {
        cwd: top,
        env: { ...env, BENCH_PROBE: usage },
      });
      if (!stdout.includes(expected)) throw new Error(`expected a workload to be ${expected}, but got: ${stdout}`);
      return (performance.now() - start) / 1000;
    };
    const peakMiB: Repository["peakMiB"] = async (args, expected) => {
      await time(args, expected, ["--import", programs.probe]);
      return JSON.parse(readFileSync(usage, "utf8")).peakMiB;
    };
    return use({ top, env, time, peakMiB });
  });
}
