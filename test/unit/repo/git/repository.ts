import { execFileSync } from "node:child_process";
import { env, type Files, folder, write } from "../manifests/folder.ts";

export function git(cwd: string, ...args: string[]): string {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  return execFileSync("git", [...identity, ...args], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
}

export function commit(top: string, files: Files, message = "Change"): void {
  write(top, files);
  git(top, "add", "--all");
  git(top, "commit", "--message", message);
}

/** A checkout of `main` with one commit. */
export function repository(files: Files): string {
  const top = folder();
  git(top, "init", "--initial-branch=main");
  commit(top, files, "Start");
  return top;
}

/** A bare repository, and someone's checkout of it. */
export function remote(files: Files): { bare: string; checkout: string } {
  const [checkout, bare] = [repository(files), folder()];
  git(bare, "clone", "--bare", checkout, ".");
  git(checkout, "remote", "add", "origin", bare);
  return { bare, checkout };
}

export function clone(bare: string): string {
  const top = folder();
  git(top, "clone", bare, ".");
  return top;
}

export function pushFiles(checkout: string, files: Files, message?: string): void {
  commit(checkout, files, message);
  git(checkout, "push", "origin", "main");
}

/** Newest first. */
export function subjects(top: string, branch = "main"): string[] {
  return git(top, "log", "--format=%s", "--first-parent", branch).split("\n");
}
