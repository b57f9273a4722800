import { readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listCommit, readCommits, readWorkingTree } from "../../../../src/repo/git/working-tree.ts";
import { contents, env, folder, write } from "../manifests/folder.ts";
import { git, repository } from "./repository.ts";

const texts = (all) =>
  Object.fromEntries([...all].map(([name, { file, link }]) => [name, link ?? readFileSync(file, "utf8")]));

test("a commit is read whole, and only the files that the working tree does not have are written out", async () => {
  const names = ["same", "ü\t,\n", "edited", "staged", "deleted", "assumed", "sparse", "linked/file", "replaced/file"];
  const committed = Object.fromEntries(names.map((name) => [name, "old"]));
  const [top, outside] = [repository(committed), folder({ file: "private" })];
  git(top, "update-index", "--assume-unchanged", "assumed");
  git(top, "update-index", "--skip-worktree", "sparse");
  for (const name of ["deleted", "sparse", "linked", "replaced"]) rmSync(join(top, name), { recursive: true });
  write(top, { edited: "new", staged: "new", assumed: "new", replaced: "new", untracked: "new" });
  write(top, { ".git/info/exclude": "linked\n*.tgz\n", "shop/charts/db-1.0.0.tgz": "archive" });
  symlinkSync(outside, join(top, "linked"));
  git(top, "add", "staged");
  const index = readFileSync(join(top, ".git/index"));

  const checkout = { folder: top, env };
  const workingTree = await readWorkingTree(checkout);
  const written = join(folder(), "base");
  const [commit] = await readCommits(
    checkout,
    [{ ...(await listCommit(checkout, "HEAD")), folder: written }],
    workingTree,
  );

  expect(texts(commit)).toEqual(committed);
  expect(Object.keys(contents(written)).sort()).toEqual(names.slice(2).sort());
  expect(texts(workingTree.contents)).toEqual({
    ...Object.fromEntries(["edited", "staged", "assumed", "replaced", "untracked"].map((name) => [name, "new"])),
    same: "old",
    "ü\t,\n": "old",
  });
  expect(texts(workingTree.chartArchives)).toEqual({ "shop/charts/db-1.0.0.tgz": "archive" });
  expect(readFileSync(join(top, ".git/index"))).toEqual(index);
});
