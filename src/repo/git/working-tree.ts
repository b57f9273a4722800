import { dirname, join } from "node:path";
import { realPath } from "../manifests/files.ts";
import { contentAt, type Contents, contentsOf } from "./contents.ts";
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
  const [tracked, untracked, archives] = await Promise.all([
    list("-v", "--stage", "--cached", "--modified"),
    list("--others"),
    list("--others", "--ignored", "--", ":(glob)**/charts/*.tgz"),
  ]);
  const [names, unmodified] = [new Set(untracked), new Map<string, string>()];
  for (const [[tag, mode, object], name] of tracked.map(fieldsAndName)) {
    names.add(name);
    // A modified file is listed again, with `C`. The other tags are for files that Git does not check.
    if (tag === "H") unmodified.set(name, `${mode} ${object}`);
    else unmodified.delete(name);
  }
  return { contents: present(repository, names), unmodified, chartArchives: present(repository, archives) };
}

/** A commit's files. Those that the working tree has are left where they are, and the rest are written to `folder`. */
export async function readCommit(
  repository: Repository,
  commit: string,
  workingTree: WorkingTree,
  folder: string,
): Promise<Contents> {
  const shared: Contents = new Map();
  const differing: string[] = [];
  const listed = records(await git(repository, ["ls-tree", "-r", "-z", commit]));
  for (const [[mode, type, object], name] of listed.map(fieldsAndName)) {
    const content = workingTree.unmodified.get(name) === `${mode} ${object}` && workingTree.contents.get(name);
    if (content) shared.set(name, content);
    // A name that is not UTF-8 was damaged when it was decoded, and Git would refuse the whole list for it.
    else if (type === "blob" && !name.includes("\uFFFD")) differing.push(name);
  }
  await exportCommit(repository, commit, folder, differing);
  return new Map([...shared, ...contentsOf(folder)]);
}

function present({ folder: top }: Repository, names: Iterable<string>): Contents {
  const contents: Contents = new Map();
  const isPlain = new Map<string, boolean>();
  for (const name of names) {
    const path = join(top, name);
    const folder = dirname(path);
    // The index may list files in a folder that a link has replaced, and the link may lead anywhere.
    if (!isPlain.has(folder)) isPlain.set(folder, realPath(folder) === folder);
    const content = isPlain.get(folder) && contentAt(path);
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
