import { dirname, join, resolve } from "node:path";
import { disk, type FileSystem } from "./file-system.ts";
import { isInside, readText } from "./files.ts";
import { nameIn, type Scope } from "./manifest.ts";
import { ManifestError, parseDocuments } from "./syntax.ts";
import { dig, stringsIn, textAt } from "./tree.ts";
import { kustomizationNames } from "./walk.ts";

/** What a kustomization refers to. Only kustomize renders it. */
export interface Kustomization {
  file: string;
  folder: string;
  isComponent: boolean;
  /** The local files and folders that it names. */
  uses: string[];
  /** Whether it names a URL or a chart repository. */
  isRemote: boolean;
  hasCharts: boolean;
}

const pathKeys = new Set(
  `resources bases components crds configurations generators transformers validators patches patchesStrategicMerge
   path paths targetFilePath files envs env repo chartHome valuesFile additionalValuesFiles`
    .toLowerCase()
    .split(/\s+/),
);

export function isRemoteUrl(path: string): boolean {
  return /^(\w+:\/\/|git::|[\w.-]+@[\w.-]+:|(github|gitlab)\.com[/:]|bitbucket\.org[/:])/i.test(path);
}

/** Gives the first document of a file. */
type Parse = (file: string, where: string) => unknown;

const parseFile: Parse = (file, where) =>
  parseDocuments(readText(file, where).text, where).find(({ value }) => value)?.value;

/** The files, folders and URLs that a kustomization or the configuration of a plugin names. */
export function pathsIn(value: unknown): string[] {
  return [...stringsIn(value)]
    .filter(([key, text]) => pathKeys.has(key.toLowerCase()) && !text.includes("\n"))
    .map(([key, text]) => (key.toLowerCase() === "files" ? text.replace(/^[\w.-]+=/, "") : text));
}

function describe(file: string, value: unknown, files: FileSystem): Kustomization {
  const folder = dirname(file);
  const named = pathsIn(value);
  return {
    file,
    folder,
    isComponent: textAt(value, "kind") === "Component",
    uses: named.flatMap((path) => files.realPath(resolve(folder, path)) ?? []),
    isRemote: named.some(isRemoteUrl),
    hasCharts: dig(value, "helmCharts") !== undefined,
  };
}

/** How the kustomizations of a tree include one another. Each is read when first needed. */
export class Kustomizations {
  private readonly known = new Map<string, Kustomization | undefined>();
  private readonly scope: Scope;
  private readonly onBroken: (error: ManifestError) => void;
  private readonly parse: Parse;
  private readonly files: FileSystem;
  private readonly confinedTo?: string;

  /** No kustomization outside the folder `confinedTo` is read. */
  constructor(
    scope: Scope,
    onBroken: (error: ManifestError) => void,
    { parse = parseFile, files = disk, confinedTo }: { parse?: Parse; files?: FileSystem; confinedTo?: string } = {},
  ) {
    this.parse = parse;
    this.files = files;
    this.confinedTo = confinedTo;
    this.scope = scope;
    this.onBroken = onBroken;
  }

  at(folder: string): Kustomization | undefined {
    if (!this.known.has(folder)) this.known.set(folder, this.read(folder));
    return this.known.get(folder);
  }

  private read(folder: string): Kustomization | undefined {
    if (this.confinedTo !== undefined && !isInside(folder, this.confinedTo)) return undefined;
    const file = kustomizationNames.map((name) => join(folder, name)).find((path) => this.files.typeOf(path));
    if (file === undefined) return undefined;
    try {
      return describe(file, this.parse(file, nameIn(this.scope, file)), this.files);
    } catch (error) {
      if (!(error instanceof ManifestError)) throw error;
      this.onBroken(error);
      return describe(file, {}, this.files);
    }
  }

  /** A kustomization, and every base and component that it includes. */
  layers(top: Kustomization): Set<Kustomization> {
    const layers = new Set([top]);
    for (const layer of layers) for (const path of layer.uses) layers.add(this.at(path) ?? top);
    return layers;
  }

  /** The kustomizations that no other includes. Members of a cycle count, so that kustomize reports the cycle. */
  overlays(all: readonly Kustomization[]): Kustomization[] {
    const layers = new Map(all.filter(({ isComponent }) => !isComponent).map((top) => [top, this.layers(top)]));
    const bases = new Set(
      [...layers].flatMap(([top, under]) => [...under].filter((layer) => !layers.get(layer)?.has(top))),
    );
    return [...layers.keys()].filter((top) => !bases.has(top));
  }

  /**
   * Tells the files and charts that are kustomize's input from those that stand alone. A kustomization owns what it
   * names, its own folder, and any subfolder from which it names a file: what lies there unlisted is not deployed.
   */
  ownership(all: readonly Kustomization[]): Record<"ownsFile" | "ownsChart", (path: string) => boolean> {
    const [named, folders] = [new Set<string>(), new Set<string>()];
    for (const { folder, uses, hasCharts } of new Set(all.flatMap((top) => [...this.layers(top)]))) {
      folders.add(folder);
      if (hasCharts) named.add(join(folder, "charts"));
      for (const path of uses) {
        named.add(path);
        if (isInside(path, folder) && path !== folder) folders.add(dirname(path));
      }
    }
    return {
      ownsFile: (file) => named.has(file) || folders.has(dirname(file)),
      ownsChart: (chart) =>
        [chart, dirname(chart), dirname(dirname(chart))].some((up) => named.has(up) && !this.at(up)),
    };
  }
}
