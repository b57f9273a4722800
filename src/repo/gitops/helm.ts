import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ancestry, isInside } from "../manifests/files.ts";
import { RenderError, run, Unavailable } from "../manifests/render.ts";
import { listAt, textAt } from "../manifests/tree.ts";
import { parseOutput, type Plan, type Target, textOf } from "./build.ts";
import { isExactVersion, type RemoteSources } from "./remote.ts";
import type { Revision, Workspace } from "./revision.ts";

export interface Release {
  name: string;
  namespace: string;
  /** In rising order of precedence. */
  values: ({ file: string } | { text: string })[];
  /** Such as `--set=a=b`. Each is one argument, so no value can become a flag. */
  flags?: string[];
  /** Values that are the content of a file. */
  fileValues?: { name: string; file: string }[];
  /** Ignores the chart's own values.yaml, as Flux does when it is given `valuesFiles`. */
  withoutDefaults?: boolean;
}

/** A chart's folder, and the revision that its `file://` dependencies are taken from. */
export interface Chart {
  revision: Revision;
  folder: string;
}

interface Dependency {
  name: string;
  version?: string;
  repository: string;
}

export function planChart(chart: Chart, release: Release, target: Target, remotes: RemoteSources): Plan {
  const { revision } = chart;
  const { folders, files, text } = chartInputs(chart);
  const valueFiles = release.values.flatMap((values) => ("file" in values ? values.file : []));
  return {
    tool: "helm",
    paths: [...files, ...valueFiles],
    folders,
    text: () => [text(), textOf(revision, valueFiles), JSON.stringify(release)].join("\n"),
    render: async () => ({ objects: parseOutput(await renderChart(chart, release, remotes), target) }),
  };
}

/** A chart and its `file://` dependencies. Many releases may share one chart, so it is listed once. */
export function chartInputs({ revision, folder }: Chart): { folders: string[]; files: string[]; text: () => string } {
  const { workspace } = revision;
  return workspace.once(`chart inputs ${folder}`, () => {
    const folders = new Set([folder]);
    for (const each of folders) {
      for (const { repository } of isPackaged({ revision, folder }) ? [] : dependenciesOf({ revision, folder: each })) {
        if (repository.startsWith("file://")) folders.add(revision.resolve(each, repository.slice("file://".length)));
      }
    }
    const all = [...folders].flatMap((each) => revision.filesIn(each));
    const linked = all.filter((file) => ![...folders].some((each) => isInside(file, each)));
    const searched = all.filter((file) => !/\.(md|tgz|png|jpe?g)$/i.test(file));
    const text = (): string => workspace.once(`chart text ${folder}`, () => textOf(revision, searched));
    return { folders: [...folders], files: [...folders, ...linked], text };
  });
}

export async function renderChart(chart: Chart, release: Release, remotes: RemoteSources): Promise<string> {
  const { revision } = chart;
  const { workspace } = revision;
  revision.existing(join(chart.folder, "Chart.yaml"));
  let folder = await workspace.once(`chart ${chart.folder}`, () => withDependencies(chart, remotes, []));
  if (release.withoutDefaults) {
    folder = copyOf({ revision, folder }, revision.nameOf(chart.folder));
    writeFileSync(join(folder, "values.yaml"), "");
  }
  const inputs = workspace.folder();
  const copied = (file: string, name: string): string => {
    if (revision.typeOf(file) !== "file") throw new RenderError(`${revision.nameOf(file)}: no such values file`);
    revision.files.copy(file, join(inputs, name));
    return join(inputs, name);
  };
  const values = release.values.map((each, index) => {
    const name = `values-${index + 1}.yaml`;
    if ("file" in each) return `--values=${copied(each.file, name)}`;
    writeFileSync(join(inputs, name), each.text);
    return `--values=${join(inputs, name)}`;
  });
  const files = (release.fileValues ?? []).map(
    ({ name, file }, at) => `--set-file=${name}=${copied(file, `file-${at}`)}`,
  );
  const flags = [`--namespace=${release.namespace}`, "--skip-tests", ...values, ...files, ...(release.flags ?? [])];
  return helmTemplate(workspace, release.name, folder, [...workspace.tools.helmArgs, ...flags]);
}

export async function helmTemplate(
  { tools }: Workspace,
  name: string,
  folder: string,
  flags: string[],
): Promise<string> {
  // A values schema can make Helm read any file or URL through `$ref`.
  return run("helm", ["template", "--skip-schema-validation", ...flags, "--", name, folder], tools);
}

/** Does what `helm dependency build` does, in a copy. That command would fetch every time, and write in the chart. */
async function withDependencies(chart: Chart, remotes: RemoteSources, parents: string[]): Promise<string> {
  const { revision, folder } = chart;
  const name = revision.nameOf(folder);
  if (parents.includes(folder)) throw new RenderError(`the chart ${name} depends on itself`);
  const needed = dependenciesOf(chart).filter((dependency) => !isVendored(chart, dependency));
  const copy = copyOf(chart, name);
  if (needed.length === 0) return copy;

  const charts = join(copy, "charts");
  mkdirSync(charts, { recursive: true });
  for (const entry of readdirSync(charts)) {
    if (needed.some(({ name }) => versionIn(entry, name) !== undefined))
      rmSync(join(charts, entry), { recursive: true });
  }
  const fetched = new Set<string>();
  for (const { name, version, repository } of needed) {
    if (repository.startsWith("file://")) {
      const local = revision.existing(revision.resolve(folder, repository.slice("file://".length)));
      fetched.add(await withDependencies({ revision, folder: local }, remotes, [...parents, folder]));
    } else if (repository.includes("://")) {
      fetched.add((await remotes.chart({ repository, name, version })).root);
    } else {
      throw new Unavailable(`its dependency ${name} is not in charts/, and has no repository URL`);
    }
  }
  for (const [index, dependency] of [...fetched].entries())
    revision.files.copy(dependency, join(charts, `dependency-${index}`));
  return copy;
}

function dependenciesOf({ revision, folder }: Chart): Dependency[] {
  const listIn = (...files: string[]): unknown[] =>
    files.flatMap((name) => listAt(revision.document(join(folder, name)), "dependencies"));
  const locked = listIn("Chart.lock", "requirements.lock");
  return listIn("Chart.yaml", "requirements.yaml").map((dependency) => {
    const [name = "", version, repository = ""] = ["name", "version", "repository"].map((key) =>
      textAt(dependency, key),
    );
    const lock = locked.find((each) => textAt(each, "name") === name);
    return { name, repository, version: isExactVersion(version) ? version : (textAt(lock, "version") ?? version) };
  });
}

/** A copy of a `file://` dependency in charts/ may be stale, and so may an archive of another version. */
function isVendored({ revision, folder }: Chart, { name, version, repository }: Dependency): boolean {
  const charts = join(folder, "charts");
  const entries = revision.typeOf(charts) === "folder" ? revision.files.entries(revision.files.realPath(charts)!) : [];
  // A packaged chart holds all of its dependencies, and is not in the repository that its `file://` paths refer to.
  if (repository.startsWith("file://") && !isPackaged({ revision, folder })) return false;
  return entries.some(({ name: entry }) => {
    const vendored = versionIn(entry, name);
    if (vendored === undefined) return textAt(revision.document(join(charts, entry, "Chart.yaml")), "name") === name;
    return vendored === "" || !isExactVersion(version) || vendored === version.replace(/^v/, "");
  });
}

function isPackaged({ revision, folder }: Chart): boolean {
  return folder === revision.root && !isInside(folder, revision.workspace.scratch);
}

/** The version in the name of a chart's archive, empty for its folder, and undefined for any other chart. */
function versionIn(entry: string, chart: string): string | undefined {
  if (entry === chart) return "";
  return entry.startsWith(`${chart}-`) ? /^v?(\d+\.\d.*)\.tgz$/.exec(entry.slice(chart.length + 1))?.[1] : undefined;
}

function copyOf({ revision, folder }: Chart, name: string): string {
  const copy = revision.workspace.folder(name);
  revision.files.copy(folder, copy);
  return copy;
}

/** Whether a file is part of a chart. */
export function isInChart(revision: Revision, name: string): boolean {
  return [...ancestry(name)].some((folder) => revision.typeOf(join(revision.root, folder, "Chart.yaml")) === "file");
}
