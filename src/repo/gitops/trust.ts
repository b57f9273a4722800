import { basename, join } from "node:path";
import { withoutUser } from "../git/process.ts";
import { isRemoteUrl } from "../manifests/kustomization.ts";
import { Unavailable } from "../manifests/render.ts";
import { kustomizationNames } from "../manifests/walk.ts";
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
  return start + (/^.*?(?:_git\/[^/]+|\.git(?=\/|$)|(?=\/\/))/.exec(path) ?? /^[^/]*(\/[^/]*)?/.exec(path))![0];
}

/** Only the schemes that may be left out are dropped, so that equal URLs lead to the same host in the same way. */
function comparable(url: string): string {
  return url.toLowerCase().replace(/^(oci:\/\/|(git::)?(https:\/\/)?)|(\.git)?\/*$/g, "");
}

function mayClimb(url: string): boolean {
  return /\.\.|%/.test(url);
}

/** Only the fields that name a repository count. Any other URL, as in a ConfigMap, may be an internal service. */
function namedIn(revision: Revision): string[] {
  return revision.names.flatMap((name) => {
    const isKustomization = kustomizationNames.includes(basename(name));
    if (!isKustomization && !/\.(ya?ml|json)$/.test(name)) return [];
    const text = revision.textOrEmpty(join(revision.root, name)).replace(/(^|\s)#.*/g, "");
    const valuesOf = (key: string, within = text): string[] =>
      [...within.matchAll(new RegExp(`(?:${key})\\s*["']?([^\\s"',}\\]]+)`, "g"))].map(([, value]) => value!);
    if (isKustomization)
      return [...valuesOf('\\brepo"?:'), ...valuesOf("- |\\[|, ").filter(isRemoteUrl).map(repositoryOf)];
    if (/^(Chart|requirements)\.yaml$/.test(basename(name))) return valuesOf('\\brepository"?:');
    const sources = text.split(/^---/m).filter((document) => document.includes("source.toolkit.fluxcd.io/"));
    return [...valuesOf('\\brepoURL"?:'), ...valuesOf('\\burl"?:', sources.join("\n"))];
  });
}
