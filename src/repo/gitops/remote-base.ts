import { isRemoteUrl, pathsIn } from "../manifests/kustomization.ts";
import { Unavailable } from "../manifests/render.ts";
import { parseDocuments } from "../manifests/syntax.ts";
import { looksPinned, type RemoteSources } from "./remote.ts";
import type { Revision } from "./revision.ts";
import { repositoryOf } from "./trust.ts";

// Left to itself, kustomize would clone a remote base and then follow every URL in it. So Restamp fetches the bases,
// and leaves to kustomize only single files, which can name nothing more.

export function isRemoteFile(url: string): boolean {
  const [location = ""] = url.split("?");
  return /^https?:\/\/.*\/.*\.(?!git$)[a-z]\w*$/i.test(location) && !/[?&](ref|version)=/.test(url);
}

/** Throws unless kustomize may download this URL. */
export function allowDownload(url: string, remotes: RemoteSources): void {
  remotes.guard(repositoryOf(url));
  if (remotes.offline) throw new Unavailable("it has a remote base, and --offline is set");
}

/** The configuration of a built-in plugin can name files, and kustomize downloads one that is a URL. */
export function allowDownloadsOf(configuration: string, where: string, remotes: RemoteSources): void {
  const urls = parseDocuments(configuration, where).flatMap(({ value }) => pathsIn(value).filter(isRemoteUrl));
  for (const url of urls) allowDownload(url, remotes);
}

export async function fetchBase(url: string, remotes: RemoteSources): Promise<{ revision: Revision; folder: string }> {
  const [location = "", query] = url.split("?");
  const parameters = new URLSearchParams(query);
  const ref = parameters.get("ref") ?? parameters.get("version") ?? "HEAD";
  const repository = repositoryOf(url);
  const cloneUrl = repository.replace(/^git::/, "").replace(/^([\w.-]+)[/:](?!\/\/?)/, "https://$1/");
  const revision = await remotes.fetchGit(cloneUrl, ref, looksPinned(ref));
  return { revision, folder: revision.existing(revision.fromRoot(location.slice(repository.length))) };
}
