import { hash } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { codeOf, messageOf, quote } from "../../util/errors.ts";
import { fetchBranch } from "../git/commit.ts";
import { contentsOf } from "../git/contents.ts";
import { exportCommit } from "../git/export.ts";
import { withoutUser } from "../git/process.ts";
import { git } from "../git/run.ts";
import { realPath } from "../manifests/files.ts";
import { run, Unavailable } from "../manifests/render.ts";
import { Revision, type Workspace } from "./revision.ts";
import type { FetchGuard } from "./trust.ts";

export interface ChartRef {
  /** An HTTP repository, or an `oci://` URL. */
  repository: string;
  /** Absent if `repository` is the chart's own OCI URL. */
  name?: string;
  /** A version, a range or a digest. If absent, the newest. */
  version?: string;
  plainHttp?: boolean;
}

export interface GitRef {
  /** Absent if the source's manifest is not in the repository, as after `flux install`. */
  url?: string;
  ref?: string;
  /** A tag or a commit, which a change to a branch does not move. */
  isPinned?: boolean;
}

export interface RemoteOptions {
  guard: FetchGuard;
  /** Uses the cache alone. */
  offline?: boolean;
  /** Why not even the cache is used, if so. */
  disabled?: string;
  /** The user's checkout, and the URLs of its remotes. */
  checkout?: { folder: string; urls: string[] };
}

/** A version range or a branch is fetched again after this long. An exact version never is. */
const floatingMilliseconds = 24 * 60 * 60 * 1000;

export function isExactVersion(version: string | undefined): version is string {
  return /^(v?\d+\.\d+\.\d+([-+][\w.+-]*)?|sha256:[0-9a-f]+)$/.test(version ?? "");
}

/** Fetches charts and other Git repositories into a cache that outlasts the run. */
export class RemoteSources {
  private readonly workspace: Workspace;
  private readonly options: RemoteOptions;

  readonly offline: boolean;
  readonly guard: FetchGuard;

  constructor(workspace: Workspace, options: RemoteOptions) {
    this.offline = options.offline ?? false;
    this.guard = options.guard;
    this.workspace = workspace;
    this.options = options;
  }

  /**
   * Whether a Git source means the repository that is being compared. Names are compared without host and owner, so
   * that a fork or a mirror counts. If no manifest names any remote of the checkout, a path that exists here decides.
   */
  isLocal({ url, isPinned }: GitRef, path: string, revision: Revision): boolean {
    return !isPinned && this.isThisRepository(url, path, revision);
  }

  /** The path that a kustomization's URL leads to, if that is on a branch of the repository that is being compared. */
  localPath(url: string): string | undefined {
    const [location = "", query] = url
      .replace(/raw\.githubusercontent\.com\/([^/]+\/[^/]+)\/(?:refs\/heads\/)?([^/]+)(.*)/, "github.com/$1$3?ref=$2")
      .split("?");
    const parameters = new URLSearchParams(query);
    if (looksPinned(parameters.get("ref") ?? parameters.get("version") ?? "")) return undefined;
    const address = `${addressOf(location)}/`;
    const own = this.options.checkout?.urls
      .map((each) => `${addressOf(each)}/`.toLowerCase())
      .find((each) => address.toLowerCase().startsWith(each));
    return own && address.slice(own.length);
  }

  /** Whether a URL ends in the name of one of the checkout's remotes. */
  hasOwnName(url: string): boolean {
    return (this.options.checkout?.urls ?? []).some((own) => repositoryName(own) === repositoryName(url));
  }

  private isThisRepository(url: string | undefined, path: string, revision: Revision): boolean {
    if (url !== undefined && this.hasOwnName(url)) return true;
    const isNamed = (): boolean =>
      revision.names.some(
        (name) =>
          /\.ya?ml$/.test(name) &&
          [...revision.textOrEmpty(join(revision.root, name)).matchAll(/\b(?:url|repoURL): *["']?([^\s"']+)/g)].some(
            ([, each]) => this.hasOwnName(each!),
          ),
      );
    if (url !== undefined && this.options.checkout?.urls.length && this.workspace.once("is named", isNamed))
      return false;
    // Every repository has a root, so a path to it does not identify this one.
    if (/^[./]*$/.test(path)) return url === undefined;
    const [fixedPart = ""] = path.split(/[*?[{]/);
    return revision.typeOf(revision.fromRoot(fixedPart)) !== undefined;
  }

  /** The files of another repository, or of this one at a tag or a commit. */
  async git({ url, ref = "HEAD", isPinned = false }: GitRef, path: string, local: Revision): Promise<Revision> {
    const { checkout } = this.options;
    const { signal, env } = this.workspace.tools;
    const isOwn = checkout !== undefined && this.isThisRepository(url, path, local);
    const exported =
      isOwn &&
      isRef(ref) &&
      (await this.workspace.once(`commit ${ref}`, () => {
        const copy = join(this.workspace.folder(), "files");
        return exportCommit({ folder: checkout.folder, env, signal }, ref, copy).then(
          () => copy,
          () => undefined,
        );
      }));
    if (exported) return this.open(exported);
    if (url === undefined) throw new Unavailable(`its source is not in the repository, and neither is ${path}`);
    return this.fetchGit(url, ref, isPinned);
  }

  async fetchGit(url: string, ref: string, isPinned: boolean): Promise<Revision> {
    const { signal, env } = this.workspace.tools;
    if (!isRef(ref)) throw new Unavailable(`${quote(ref)} is not a Git branch, tag or commit`);
    this.guard(url);
    const what = `${withoutUser(url)} at ${ref}`;
    const folder = await this.workspace.once(`git ${what}`, () =>
      this.cached(["git", withoutUser(url), ref], what, isPinned, async (into) => {
        const repository = { folder: this.workspace.folder(), env, signal };
        await git(repository, ["init", "--quiet"]);
        const commit = await fetchBranch(repository, { url, credentials: {} }, ref, ["--depth=1"]);
        await exportCommit(repository, commit, join(into, "files"));
        return join(into, "files");
      }),
    );
    return this.open(folder);
  }

  /** A packaged chart, unpacked. Its folder is the revision's root. */
  async chart({ repository, name, version, plainHttp }: ChartRef): Promise<Revision> {
    const url = repository.replace(/\/+$/, "");
    const address = name === undefined ? url : `${url}/${name}`;
    const what = `the chart ${withoutUser(address)}${version ? ` ${version}` : ""}`;
    // Helm would take any other scheme to a plugin, and a name with a path in it to the local disk.
    if (!/^(https?|oci):\/\//.test(url) || (name !== undefined && !/^(?!.*\.\.)\w[\w./-]*$/.test(name)))
      throw new Unavailable(`${what} is not in an HTTP or OCI repository`);
    this.guard(url);

    const isOci = url.startsWith("oci:");
    const isDigest = version?.startsWith("sha256:");
    const flags = [
      ...(isOci ? [] : [`--repo=${url}`]),
      ...(version && !isDigest ? [`--version=${version}`] : []),
      ...(isOci && (plainHttp || /^oci:\/\/(localhost|127\.0\.0\.1)[:/]/.test(url)) ? ["--plain-http"] : []),
    ];
    const reference = isOci ? address + (isDigest ? `@${version}` : "") : name!;
    const folder = await this.workspace.once(`chart ${what}`, () =>
      this.cached(["chart", withoutUser(address), version], what, isExactVersion(version), async (into) => {
        const args = ["pull", "--untar", `--untardir=${join(into, "chart")}`, ...flags, "--", reference];
        await run("helm", args, this.workspace.tools);
        const charts = readdirSync(join(into, "chart")).map((entry) => join(into, "chart", entry));
        return charts.find((chart) => realPath(join(chart, "Chart.yaml")))!;
      }),
    );
    return this.open(folder);
  }

  private open(folder: string): Revision {
    return this.workspace.once(
      `open ${folder}`,
      () => new Revision(realPath(folder)!, contentsOf(folder), this.workspace),
    );
  }

  /** An entry is renamed into place when it is complete, so runs that overlap or die never leave half of one. */
  private async cached(
    key: unknown[],
    what: string,
    isImmutable: boolean,
    fetch: (into: string) => Promise<string>,
  ): Promise<string> {
    const { offline, disabled } = this.options;
    const { env, signal } = this.workspace.tools;
    if (disabled) throw new Unavailable(`${what} is not fetched: ${disabled}`);
    const home = isAbsolute(env.XDG_CACHE_HOME ?? "") ? env.XDG_CACHE_HOME! : join(env.HOME ?? homedir(), ".cache");
    const cache = join(home, "restamp", "sources");
    const entry = join(cache, hash("sha256", JSON.stringify(key)).slice(0, 32));
    const fetchedAt = realPath(entry) === undefined ? undefined : statSync(entry).mtimeMs;
    if (fetchedAt && (offline || isImmutable || Date.now() - fetchedAt < floatingMilliseconds)) return entry;
    if (offline) throw new Unavailable(`${what} is not in the cache, and --offline is set`);

    let temporary: string;
    try {
      mkdirSync(cache, { recursive: true });
      temporary = mkdtempSync(`${entry}.`);
    } catch (error) {
      throw new Unavailable(`${cache} cannot be written (${codeOf(error)}); set XDG_CACHE_HOME`);
    }
    try {
      const fetched = await fetch(temporary);
      if (fetchedAt) renameSync(entry, join(temporary, "expired"));
      renameSync(fetched, entry);
    } catch (error) {
      signal?.throwIfAborted();
      // Another run may have stored the same entry in the meantime.
      const isStored = ["ENOTEMPTY", "EEXIST"].includes(codeOf(error));
      if (!isStored) throw new Unavailable(`${what} could not be fetched: ${messageOf(error)}`);
    } finally {
      rmSync(temporary, { recursive: true, force: true });
    }
    return entry;
  }
}

/** Git would take anything else for an option, a refspec or a range. */
function isRef(ref: string): boolean {
  return /^\w[\w./+-]*$/.test(ref);
}

/** Whether a Git revision of unknown type looks like a commit or a version's tag, which a merge does not move. */
export function looksPinned(ref: string): boolean {
  return /^([0-9a-f]{7,40}$|v?\d+\.\d|refs\/tags\/)/.test(ref);
}

/** `host/owner/name/path`, which is the same for every way of writing a Git URL. */
function addressOf(url: string): string {
  return url
    .replace(/^(git::)?(\w+:\/\/)?([^/@]*@)?/, "")
    .replace(/\.git(?=\/|$)/, "")
    .replace(/[:/]+/g, "/")
    .replace(/\/$/, "");
}

function repositoryName(url: string): string {
  return url
    .toLowerCase()
    .replace(/(\.git)?\/*$/, "")
    .replace(/.*[/:]/, "");
}
