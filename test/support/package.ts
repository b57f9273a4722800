import { cp, mkdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import manifest from "../../package.json" with { type: "json" };
import { inProject } from "../../scripts/files.ts";
import { run } from "./control-plane/processes.ts";
import type { Sandbox } from "./namespace.ts";
import { passArgs } from "./restamp.ts";
import { app, web } from "./scenario.ts";

const needed = ["package.json", "package-lock.json", "tsconfig.json", ".npmrc", "src", "scripts", "manifests"];
// `npm ci` has put every package in npm's cache.
const fromCache = { npm_config_prefer_offline: "true", npm_config_audit: "false", npm_config_fund: "false" };

/** Each puts the package in the folder `user`, and answers with its program. */
const installers = {
  /** Unpacked with no dependency beside it, which shows that the bundle needs none. */
  async "npm pack"(source: string, user: string) {
    await symlink(inProject("node_modules"), join(source, "node_modules"));
    const tarball = (await run("npm", ["pack", "--silent"], { cwd: source })).trim().split("\n").at(-1)!;
    await run("tar", ["-xzf", join(source, tarball)], { cwd: user });
    return join(user, "package", manifest.bin.restamp);
  },

  async "a git+file URL"(source: string, user: string) {
    const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "Restamp"]]) {
      await run("git", args, { cwd: source });
    }
    // With the versions of its dependencies already locked, the user's install finds them in the cache.
    await writeFile(join(user, "package.json"), JSON.stringify({ dependencies: manifest.dependencies }));
    await cp(inProject("package-lock.json"), join(user, "package-lock.json"));
    await run("npm", ["install", `git+${pathToFileURL(source)}`], { cwd: user, env: { ...process.env, ...fromCache } });
    return join(user, "node_modules/.bin/restamp");
  },
};

/** Installs the package as a user would, and gives the summary of a pass that it makes from outside the checkout. */
export async function passWithPackageFrom(name: keyof typeof installers, ns: Sandbox): Promise<object> {
  const [source, user] = ["source", "user"].map((folder) => join(ns.cluster.directory, `${ns.name}-${folder}`));
  for (const path of needed) await cp(inProject(path), join(source, path), { recursive: true });
  await mkdir(user);
  const program = await installers[name](source, user);

  await ns.apply(app("A"), web({ replicas: 0 }));
  const report = await run(program, [...passArgs(ns), "--state-namespace", ns.name], {
    cwd: user,
    env: { PATH: process.env.PATH },
  });
  return JSON.parse(report).summary;
}
