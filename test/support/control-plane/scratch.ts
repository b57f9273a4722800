import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onExit } from "signal-exit";

export interface Scratch {
  path: string;
  remove(): void;
  /** Lets the directory outlive this process. */
  keep(): void;
}

/** A fresh private directory that goes away with this process, Ctrl-C included. */
export function scratchDirectory(prefix: string, parent = tmpdir()): Scratch {
  const path = mkdtempSync(join(parent, prefix));
  // A server killed a moment ago may still land one last write.
  const erase = (): void => rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  // Last, so that the processes which write here are killed first.
  const keep = onExit(erase, { alwaysLast: true });
  return {
    path,
    keep,
    remove() {
      keep();
      erase();
    },
  };
}
