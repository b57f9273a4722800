import type { Command } from "../command.ts";
import { reconcile } from "./reconcile.ts";
import { run } from "./run.ts";

export const commands: Command[] = [reconcile, run];
