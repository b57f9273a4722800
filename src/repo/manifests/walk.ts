import { basename, join } from "node:path";
import { codeOf } from "../../util/errors.ts";
import { disk, type Entry, type FileSystem } from "./file-system.ts";
import { isInside } from "./files.ts";

export const kustomizationNames = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/** Absolute paths, with links resolved, each once. */
export interface Listing {
  files: string[];
  /** The folders that hold a kustomization. */
  kustomizations: string[];
  charts: string[];
  /** Links that lead out of the tree. */
  links: string[];
  unreadable: { folder: string; code: string }[];
}

/** Lists what may hold manifests. A link is followed only while it stays inside `tree`. */
export function walk(
  paths: readonly string[],
  tree: readonly string[],
  { seen = new Set(), files = disk }: { seen?: Set<string>; files?: FileSystem } = {},
): Listing {
  const listing: Listing = { files: [], kustomizations: [], charts: [], links: [], unreadable: [] };

  const enter = (folder: string): void => {
    const entries = entriesOf(folder);
    if (entries.some(({ name }) => kustomizationNames.includes(name))) listing.kustomizations.push(folder);
    else if (entries.some(({ name }) => name === "Chart.yaml")) return void listing.charts.push(folder);

    for (const entry of entries) {
      if (entry.name === ".git" || entry.name === "node_modules") continue;
      const path = join(folder, entry.name);
      if (entry.type === "link") follow(path);
      else if (entry.type === "folder") visit(path, true);
      else if (isCandidate(path)) visit(path, false);
    }
  };

  const follow = (link: string): void => {
    const [target, type] = [files.realPath(link), files.typeOf(link)];
    if (!target || !type || (type === "file" && !isCandidate(link))) return;
    if (tree.some((top) => isInside(target, top))) visit(target, type === "folder");
    else listing.links.push(link);
  };

  const visit = (path: string, isFolder: boolean): void => {
    if (seen.has(path)) return;
    seen.add(path);
    if (isFolder) enter(path);
    else listing.files.push(path);
  };

  const entriesOf = (folder: string): Entry[] => {
    try {
      return files.entries(folder);
    } catch (error) {
      listing.unreadable.push({ folder, code: codeOf(error) });
      return [];
    }
  };

  for (const path of paths) visit(path, files.typeOf(path) === "folder");
  return listing;
}

function isCandidate(file: string): boolean {
  return /\.(ya?ml|json)$/i.test(file) && !kustomizationNames.includes(basename(file));
}

/** A library chart renders nothing by itself. */
export function isLibraryChart(chartYaml: string): boolean {
  return /^type:\s*["']?library/m.test(chartYaml);
}
