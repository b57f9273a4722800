import type { Sources } from "../core/model/source.ts";
import type { ManagedWorkload } from "../core/selection/managed-workload.ts";
import type { Reader } from "../snapshot/reader.ts";
import type { Courier } from "../strategies/courier.ts";
import type { Logger } from "../util/logger.ts";
import type { Coverage } from "./coverage.ts";

/** What stays the same from one pass to the next. */
export interface Context extends Reader {
  log: Logger;
  /** Write nothing at all, not even the Lease. */
  dryRun: boolean;
  courier?: Courier;
  /** From `--key-file`. */
  key?: Uint8Array;
  /** The holder's name in the Lease. */
  identity: string;
  lockTimeout: number;
  /** Asks a pass to finish the patches in hand and start no more. */
  signal: AbortSignal;
  /**
   * Narrows what a pass acts on and reports, as a hook does. The other workloads in scope are still judged, because
   * their rollouts count against the budget.
   */
  focus?: Focus;
  /** Shown what each pass has read, with the sources by namespace. */
  onSnapshot?: (subjects: ManagedWorkload[], sources: Map<string, Sources>, only: Coverage) => void;
}

export type Focus = (subject: ManagedWorkload, sources: Sources) => boolean;
