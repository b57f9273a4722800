import type { Command } from "../command.ts";
import { diff } from "./diff.ts";
import { explain } from "./explain.ts";
import { reconcile } from "./reconcile.ts";
import { run } from "./run.ts";
import { stamp } from "./stamp.ts";
import { status } from "./status.ts";

export const commands: Command[] = [reconcile, run, status, explain, diff, stamp];
