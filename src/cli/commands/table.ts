import type { Command } from "../command.ts";
import { reconcile } from "./reconcile.ts";

export const commands: Command[] = [reconcile];
