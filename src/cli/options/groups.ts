import { connection, scope } from "./cluster.ts";
import { webhook, writeBack } from "./delegates.ts";
import { gitAccess } from "./git.ts";
import { pacing } from "./pacing.ts";
import { reloader } from "./reloader.ts";
import { selection, verdict } from "./rules.ts";

/** What every command that judges a cluster takes, so that `status` can be given the install's own arguments. */
export const passGroups = [
  scope,
  selection,
  verdict,
  pacing,
  webhook,
  writeBack,
  gitAccess,
  reloader,
  connection,
] as const;
