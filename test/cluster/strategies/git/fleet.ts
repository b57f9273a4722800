import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { inject } from "vitest";
import { parseAllDocuments } from "yaml";
import type { KubeObject } from "../../../support/objects.ts";
import { passArgs, reportOf, restamp } from "../../../support/restamp.ts";
import { type Sandbox, test as base } from "../../../support/sandbox.ts";
import { allRolledOut, deploy } from "../../../support/scenario.ts";
import { env, type Files, read, write } from "../../../unit/repo/manifests/folder.ts";

export const gitToken = "restamp.io/git-restart";

/** Not synchronous, since the other tests in a file run meanwhile. */
async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { cwd, env })).stdout.trim();
}

export function objectsIn(text: string): KubeObject[] {
  return parseAllDocuments(text).map((document) => document.toJS());
}

/** A bare repository with the folder `cluster`, a person's checkout of it, and a stand-in for the GitOps tool. */
export class Fleet {
  readonly bare: string;
  readonly checkout: string;

  constructor(
    readonly ns: Sandbox,
    readonly top: string,
  ) {
    [this.bare, this.checkout] = [join(top, "fleet.git"), join(top, "checkout")];
  }

  git(...args: string[]): Promise<string> {
    return run(this.checkout, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", ...args);
  }

  /** The first commit. */
  async start(files: Files): Promise<void> {
    mkdirSync(this.checkout);
    await this.git("init", "--initial-branch=main");
    await this.commit(files, "Start");
    await this.git("clone", "--bare", ".", this.bare);
  }

  async commit(files: Files, message: string): Promise<void> {
    write(this.checkout, files);
    await this.git("add", "--all");
    await this.git("commit", "--message", message);
  }

  pull(branch = "main"): Promise<string> {
    return this.git("pull", "--ff-only", this.bare, branch);
  }

  /** The subjects of the commits after the first, oldest first. */
  async commits(branch = "main"): Promise<string[]> {
    return (await run(this.bare, "git", "log", "--reverse", "--format=%s", branch)).split("\n").slice(1);
  }

  read(name: string): string {
    return read(this.checkout, name);
  }

  async build(folder: string): Promise<KubeObject[]> {
    return objectsIn(await run(this.checkout, inject("binaries").kustomize, "build", folder));
  }

  /** Applies the newest commit's `cluster/apps.yaml`. */
  async sync(): Promise<void> {
    await this.pull();
    await this.ns.apply(...objectsIn(this.read("cluster/apps.yaml")));
  }

  /** Puts workloads in `cluster/apps.yaml`, deploys them after their sources, and has a pass adopt them. */
  async adopt(sources: KubeObject[], workloads: KubeObject[]): Promise<void> {
    await Promise.all([
      this.start({ "cluster/apps.yaml": workloads.map((each) => this.placed(each)) }),
      deploy(this.ns, ...sources, ...workloads),
    ]);
    const { summary, stdout } = await this.pass();
    if (summary.adopted !== workloads.length) throw new Error(`not adopted: ${stdout}`);
    // As in the plain `adopt`, the controllers get to see the stamps first.
    await allRolledOut(this.ns, workloads);
  }

  placed(object: KubeObject, namespace = this.ns.name): KubeObject {
    return { ...object, metadata: { ...object.metadata, namespace } };
  }

  get flags(): string[] {
    return ["--git-repo", this.bare, "--git-branch", "main", "--git-path", "cluster"];
  }

  async pass(...args: string[]) {
    return reportOf(await restamp([...passArgs(this.ns), ...this.flags, ...args], { env }));
  }

  /** For a run that must not need the repository. */
  get unreachable(): string[] {
    return ["--git-repo", join(this.top, "nowhere.git")];
  }
}

export const test = base.extend<{ fleet: Fleet }>({
  fleet: async ({ ns }, use) => {
    const top = realpathSync(mkdtempSync(join(tmpdir(), "restamp-test-")));
    await use(new Fleet(ns, top));
    rmSync(top, { recursive: true, force: true });
  },
});
