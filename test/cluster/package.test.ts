import { cp, mkdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { inProject, readProjectFile } from "../../scripts/files.ts";
import { run } from "../control-plane/processes.ts";
import { passArgs } from "../support/restamp.ts";
import { test } from "../support/sandbox.ts";
import { app, web } from "../support/scenario.ts";

const needed = ["package.json", "package-lock.json", "tsconfig.json", ".npmrc", "src", "scripts", "manifests"];
// `npm ci` has put every package in npm's cache.
const fromCache = { npm_config_prefer_offline: "true", npm_config_audit: "false", npm_config_fund: "false" };

const ways = {
  async "npm pack"(source: string) {
    await symlink(inProject("node_modules"), join(source, "node_modules"));
    const listing = await run("npm", ["pack", "--silent"], { cwd: source });
    return join(source, listing.trim().split("\n").at(-1)!);
  },
  async "a git+file URL"(source: string) {
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "Restamp"]])
      await run("git", args, { cwd: source });
    return `git+${pathToFileURL(source)}`;
  },
};

test.for(Object.keys(ways))("the package from %s runs a pass from outside the checkout", async (way, { ns }) => {
  const [source, user] = ["source", "user"].map((name) => join(ns.cluster.directory, `${ns.name}-${name}`));
  for (const path of needed) await cp(inProject(path), join(source, path), { recursive: true });
  await mkdir(user);
  // With the versions of its dependencies already locked, the user's install needs no registry.
  const { dependencies } = JSON.parse(readProjectFile("package.json"));
  await writeFile(join(user, "package.json"), JSON.stringify({ dependencies }));
  await cp(inProject("package-lock.json"), join(user, "package-lock.json"));
  await run("npm", ["install", await ways[way](source)], { cwd: user, env: { ...process.env, ...fromCache } });

  await ns.apply(app("A"), web({ replicas: 0 }));
  const report = await run(join(user, "node_modules/.bin/restamp"), passArgs(ns), {
    cwd: user,
    env: { PATH: process.env.PATH },
  });
  expect(JSON.parse(report).summary).toEqual({ adopted: 1 });
});
