import { dirname, join } from "node:path";
import { realPath } from "../manifests/files.ts";
import { contentAt, type Contents, contentsOf, omitted } from "./contents.ts";
import { exportCommit } from "./export.ts";
import { git, type Repository } from "./run.ts";

export interface WorkingTree {
  /** What `git add --all` would commit. */
  contents: Contents;
  /** The mode and the object of each file that Git vouches for as unmodified. */
  unmodified: Map<string, string>;
  /** The archives of `helm dependency build`. Git ignores them, and they save fetching the charts. */
  chartArchives: Contents;
}

export async function readWorkingTree(repository: Repository): Promise<WorkingTree> {
  const list = async (...selection: string[]): Promise<string[]> =>
    records(await git(repository, ["ls-files", "-z", "--exclude-standard", ...selection]));
  const [listed, archives] = await Promise.all([
    list("-v", "--stage", "--cached", "--modified", "--others"),
    list("--others", "--ignored", "--", ":(glob)**/charts/*.tgz"),
  ]);
  const [modes, unmodified] = [new Map<string, string | undefined>(), new Map<string, string>()];
  for (const record of listed) {
    // An untracked file is listed as `? NAME`, with no mode or object.
    const [[tag, mode, object], name] = record.startsWith("? ") ? [["?"], record.slice(2)] : fieldsAndName(record);
    modes.set(name, mode);
    // A modified file is listed again, with `C`. The other tags are for files that Git does not check.
    if (tag === "H") unmodified.set(name, `${mode} ${object}`);
    else unmodified.delete(name);
  }
  const contents = present(repository, modes.keys());
  for (const [name, mode] of modes) {
    const omission = omitted(name, mode, unmodified.get(name));
    if (omission) contents.set(name, omission);
  }
  return { contents, unmodified, chartArchives: present(repository, archives) };
}

/**
 * The files of each commit. One that all of them share with the working tree is left where it is, and the rest are
 * written to the commit's folder. Git calls a file unmodified whatever its line ends, so a file that differs between
 * the commits is never taken from the disk for one side alone.
 */
export async function readCommits(
  repository: Repository,
  commits: readonly (CommitListing & { folder: string })[],
  workingTree: WorkingTree,
): Promise<Contents[]> {
  const shared: Contents = new Map();
  for (const [name, version] of workingTree.unmodified) {
    const content = workingTree.contents.get(name);
    if (content && commits.every(({ versions }) => versions.get(name) === version)) shared.set(name, content);
  }
  const all: Contents[] = [];
  for (const { commit, versions, folder } of commits) {
    const contents = new Map(shared);
    for (const [name, version] of versions) {
      const omission = omitted(name, version.split(" ")[0], version);
      if (omission) contents.set(name, omission);
    }
    const differing = [...versions.keys()].filter((name) => !contents.has(name));
    await exportCommit(repository, commit, folder, differing);
    all.push(new Map([...contents, ...contentsOf(folder)]));
  }
  return all;
}

export interface CommitListing {
  commit: string;
  /** The mode and the object of each file, link and submodule. */
  versions: Map<string, string>;
}

export async function listCommit(repository: Repository, commit: string): Promise<CommitListing> {
  const listed = records(await git(repository, ["ls-tree", "-r", "-z", commit])).map(fieldsAndName);
  return { commit, versions: new Map(listed.map(([[mode, , object], name]) => [name, `${mode} ${object}`])) };
}

function present({ folder: top }: Repository, names: Iterable<string>): Contents {
  const contents: Contents = new Map();
  for (const name of names) {
    const path = join(top, name);
    const folder = dirname(path);
    // The index may list files in a folder that a link has replaced, and the link may lead anywhere.
    const content = realPath(folder) === folder && contentAt(path);
    if (content) contents.set(name, content);
  }
  return contents;
}

function records(output: string): string[] {
  return output.split("\0").filter(Boolean);
}

function fieldsAndName(record: string): [string[], string] {
  const tab = record.indexOf("\t");
  return [record.slice(0, tab).split(" "), record.slice(tab + 1)];
}
