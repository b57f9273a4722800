import { accessSync, constants, statSync } from "node:fs";
import { delimiter, join } from "node:path";

export function pathDirectories(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? "").split(delimiter).filter(Boolean);
}

/** The first of the directories that holds all of the programs. */
export function directoryWith(programs: string[], directories: string[]): string | undefined {
  return directories.find((directory) => programs.every((program) => isExecutable(join(directory, program))));
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
