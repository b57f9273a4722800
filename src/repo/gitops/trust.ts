import { basename, join } from "node:path";
import { isFields } from "../../core/model/objects.ts";
import { withoutUser } from "../git/process.ts";
import { isRemoteUrl } from "../manifests/kustomization.ts";
import { Unavailable } from "../manifests/render.ts";
import { ManifestError, parseDocuments } from "../manifests/syntax.ts";
import type { Fields } from "../manifests/tree.ts";
import { kustomizationNames } from "../manifests/walk.ts";
import { mapPaths } from "./kustomize-paths.ts";
import type { Revision } from "./revision.ts";

// A change may come from anyone. If it chose what is fetched, it could have CI connect to any host with the caller's
// credentials, and print what it finds there in a comment.

/** Is called before a repository, or the cache of it, is read. It throws if that is not allowed. */
export type FetchGuard = (repository: string) => void;

/**
 * The old revision may fetch from anywhere, and the new one from where the old one does or could. An entry of `allowed`
 * is a repository, a URL above it, or `*`.
 */
export function fetchGuards(base: Revision, allowed: readonly string[]): Record<"base" | "head", FetchGuard> {
  const fetched = new Set<string>();
  const named = (): Set<string> =>
    base.workspace.once("named repositories", () => new Set(namedIn(base).map(comparable)));
  const isAllowed = (url: string): boolean =>
    allowed.some((each) => each === "*" || (!mayClimb(url) && `${url}/`.startsWith(`${comparable(each)}/`)));
  return {
    base: (repository) => void fetched.add(comparable(repository)),
    head: (repository) => {
      const url = comparable(repository);
      if (fetched.has(url) || isAllowed(url) || named().has(url)) return;
      throw new Unavailable(
        `${withoutUser(repository)} is not fetched, since only the change names it; allow it with --allow-repository`,
      );
    },
  };
}

/** The repository in a kustomization's URL. Without a mark that ends it, it is the first two parts of the path. */
export function repositoryOf(url: string): string {
  const [location = ""] = url.split("?");
  if (mayClimb(location)) return location;
  const [, start = "", path = ""] = /^((?:git::)?(?:\w+:\/\/[^/]*|[^/:]*)[/:]?)(.*)/s.exec(location) ?? [];
  return start + (/^.*?(?:_git\/[^/]+|\.git(?=\/|$)|(?=\/-?\/))/.exec(path) ?? /^[^/]*(\/[^/]*)?/.exec(path))![0];
}

/** Only the schemes that may be left out are dropped, so that equal URLs lead to the same host in the same way. */
function comparable(url: string): string {
  return url.toLowerCase().replace(/^(oci:\/\/|(git::)?(https:\/\/)?)|(\.git)?\/*$/g, "");
}

function mayClimb(url: string): boolean {
  return /\.\.|%/.test(url);
}

/** Only the fields that name a repository count. Any other URL, as in a chart's values, may be an internal service. */
function namedIn(revision: Revision): string[] {
  return revision.names.flatMap((name) => {
    const isKustomization = kustomizationNames.includes(basename(name));
    if (!isKustomization && !/\.(ya?ml|json)$/.test(name)) return [];
    const text = revision.textOrEmpty(join(revision.root, name));
    if (isKustomization) {
      return objectsIn(text, name).flatMap((kustomization) => {
        const paths: string[] = [];
        mapPaths(kustomization, (path) => (paths.push(path), path));
        const charts = [kustomization.helmCharts]
          .flat()
          .filter(isFields)
          .map(({ repo }) => repo);
        return [...paths.filter(isRemoteUrl).map(repositoryOf), ...charts.filter((repo) => typeof repo === "string")];
      });
    }
    // These are read as text, since they also stand in templates and generators.
    const key = /^(Chart|requirements)\.yaml$/.test(basename(name)) ? "repository" : "repoURL";
    const pattern = new RegExp(`\\b${key}"?:\\s*["']?([^\\s"',}\\]]+)`, "g");
    const named = [...text.replace(/(^|\s)#.*/g, "").matchAll(pattern)].map(([, value]) => value!);
    const sources = text.includes(fluxSources)
      ? objectsIn(text, name).filter(({ apiVersion }) => String(apiVersion).startsWith(fluxSources))
      : [];
    return [
      ...named,
      ...sources.flatMap(({ spec }) => (isFields(spec) && typeof spec.url === "string" ? spec.url : [])),
    ];
  });
}

const fluxSources = "source.toolkit.fluxcd.io/";

/** A file that does not parse names nothing. */
function objectsIn(text: string, name: string): Fields[] {
  try {
    return parseDocuments(text, name)
      .map(({ value }) => value)
      .filter(isFields);
  } catch (error) {
    if (error instanceof ManifestError) return [];
    throw error;
  }
}
