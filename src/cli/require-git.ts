import { spawnSync } from "node:child_process";
import { UsageError } from "../util/errors.ts";

/** Write-back first runs Git when a restart is due. Without this check, an install would look healthy until then. */
export function requireGit(env: NodeJS.ProcessEnv): void {
  if (spawnSync("git", ["--version"], { env }).error) {
    throw new UsageError("--git-repo needs git, which is not on PATH; in a pod, use the image whose tag ends in -git");
  }
}
