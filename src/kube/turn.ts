import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import type { Address, Api } from "./api.ts";
import { isConflict, isNotFound } from "./errors.ts";
import { createdAt, type Lease, released, renewed } from "./lease-record.ts";

export interface Turn {
  /** When the Lease was created, in epoch milliseconds: the time of Restamp's first pass. */
  installedAt: number | undefined;
  /** Why this turn goes without the Lease, when it does. */
  unlocked?: string;
  /** Once true, another pass may be running, and it stays true. */
  lost(): boolean;
  /** Never throws. A Lease that cannot be released expires. */
  release(): Promise<void>;
}

export interface LeaseTimings {
  durationSeconds: number;
  renewEveryMs: number;
  renewDeadlineMs: number;
  pollMs: number;
  releaseMs: number;
}

/**
 * Each side's idea of the server's time may be a second behind. So a holder stands down two seconds before its Lease
 * expires, and a killed holder's Lease is taken within 12 s, plus that second, plus a poll.
 */
export const defaultLeaseTimings: LeaseTimings = {
  durationSeconds: 12,
  renewEveryMs: 2_000,
  renewDeadlineMs: 10_000,
  pollMs: 200,
  releaseMs: 3_000,
};

export interface Tenure {
  api: Api;
  address: Address;
  holder: string;
  timings: LeaseTimings;
  log: Logger;
}

const maxConflicts = 3;

/** Holds a Lease whose claim was sent at `claimedAt`, on the monotonic clock. */
export function hold({ api, address, holder, timings, log }: Tenure, claim: Lease, claimedAt: number): Turn {
  const ended = new AbortController();
  let ours: Lease | undefined = claim;
  let renewedAt = claimedAt;
  let releasing: Promise<void> | undefined;

  const lost = (): boolean => !ours || performance.now() - renewedAt >= timings.renewDeadlineMs;

  /** A conflict may be no more than our own write with its reply lost, so it takes a look before giving up. */
  async function rewrite(change: (lease: Lease, now: number) => Lease): Promise<void> {
    for (let conflicts = 0; ours; conflicts++) {
      let lease: Lease | undefined;
      try {
        lease = await api.replace<Lease>(address, change(ours, api.now()));
        if (lease.spec?.holderIdentity !== holder) ours = undefined;
        else ours &&= lease;
        return;
      } catch (error) {
        if (!(isConflict(error) || isNotFound(error)) || conflicts === maxConflicts) throw error;
        lease = await api.get<Lease>(address);
        ours = lease?.spec?.holderIdentity === holder ? lease : undefined;
      }
    }
  }

  async function keepRenewing(): Promise<void> {
    let startedAt = claimedAt;
    while (!lost()) {
      const waitMs = Math.max(0, startedAt + timings.renewEveryMs - performance.now());
      await sleep(waitMs, undefined, { signal: ended.signal, ref: false }).catch(() => undefined);
      if (ended.signal.aborted || lost()) return;
      startedAt = performance.now();
      try {
        await rewrite((lease, now) => (ended.signal.aborted ? released(lease, now) : renewed(lease, now)));
        if (!lost()) renewedAt = startedAt;
      } catch (error) {
        log.debug(`the Lease was not renewed: ${messageOf(error)}`);
      }
    }
  }

  async function release(): Promise<void> {
    ended.abort();
    const written = rewrite(released).catch((error) => log.debug(`the Lease is left to expire: ${messageOf(error)}`));
    await Promise.race([written, sleep(timings.releaseMs, undefined, { ref: false })]);
  }

  void keepRenewing();
  return { installedAt: createdAt(claim), lost, release: () => (releasing ??= release()) };
}
