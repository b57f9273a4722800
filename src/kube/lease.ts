import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { quote } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import type { Address, Api } from "./api.ts";
import { isConflict, isForbidden, isNotFound, LockTimeoutError } from "./errors.ts";
import { claimed, createdAt, isFree, type Lease, leaseName, leases } from "./lease-record.ts";
import { inSeconds } from "./timings.ts";
import { defaultLeaseTimings, hold, type LeaseTimings, type Tenure, type Turn } from "./turn.ts";

export { LockTimeoutError, type Turn };

export interface LeaseOptions {
  namespace: string;
  /** Who is asking, such as the pod's name. A random suffix makes each acquisition's holder unique. */
  identity: string;
  timeoutMs: number;
  log: Logger;
  /** Ends the wait by throwing its reason. It does not release a turn. */
  signal?: AbortSignal;
  timings?: Partial<LeaseTimings>;
}

/** A failed claim is looked into at once, even past the timeout: it may have landed with its reply lost. */
const promptClaims = 3;

/** Waits for this pass's turn. Where the Lease is out of reach by design, the turn comes `unlocked`. */
export async function acquireLease(api: Api, options: LeaseOptions): Promise<Turn> {
  const { namespace, identity, timeoutMs, log, signal } = options;
  const timings = { ...defaultLeaseTimings, ...options.timings };
  const holder = `${identity}_${randomBytes(6).toString("hex")}`;
  const tenure = { api, address: addressIn(namespace), holder, timings, log };
  const giveUpAt = performance.now() + timeoutMs;
  const unchangedMs = changeTimer();
  let lease: Lease | undefined;
  let failedClaims = 0;
  let announced = false;

  try {
    for (;;) {
      signal?.throwIfAborted();
      lease = await api.get<Lease>(tenure.address);
      if (!lease || lease.spec?.holderIdentity === holder || isFree(lease, api.now(), unchangedMs(lease))) {
        const turn = await claim(tenure, namespace, lease);
        if (turn) return turn;
        if (++failedClaims < promptClaims) continue;
      }
      const held = `the Lease ${namespace}/${leaseName}, held by ${quote(lease?.spec?.holderIdentity || "another pass")}`;
      if (performance.now() >= giveUpAt) {
        throw new LockTimeoutError(`gave up waiting for ${held}, after --lock-timeout (${inSeconds(timeoutMs)})`);
      }
      if (!announced) log.info(`waiting for ${held}`);
      announced = true;
      await sleep(timings.pollMs * (0.5 + Math.random()), undefined, { signal }).catch(() => undefined);
    }
  } catch (error) {
    if (isForbidden(error)) return unlocked(lease, error.message);
    if (isNotFound(error) && error.subject?.plural === "namespaces") {
      return unlocked(lease, `the state namespace ${quote(namespace)} does not exist`);
    }
    throw error;
  }
}

/** When the Lease was created, without taking it. `undefined` when it is absent or forbidden. */
export async function readInstalledAt(api: Api, namespace: string): Promise<number | undefined> {
  try {
    return createdAt(await api.get<Lease>(addressIn(namespace)));
  } catch (error) {
    if (isForbidden(error)) return undefined;
    throw error;
  }
}

/** `undefined` when someone else was quicker, or the claim took so long that it has to be made again. */
async function claim(tenure: Tenure, namespace: string, lease: Lease | undefined): Promise<Turn | undefined> {
  const { api, address, holder, timings } = tenure;
  const sentAt = performance.now();
  const body = claimed(lease, holder, timings.durationSeconds, api.now());
  try {
    const written = await (lease ? api.replace<Lease>(address, body) : api.create<Lease>(leases, namespace, body));
    const turn = hold(tenure, written, sentAt);
    return turn.lost() ? undefined : turn;
  } catch (error) {
    if (isConflict(error)) return undefined;
    throw error;
  }
}

/** Tells for how long the Lease has been seen at its present version. */
function changeTimer(): (lease: Lease) => number {
  let version: string | undefined;
  let since = 0;
  return ({ metadata }) => {
    if (metadata.resourceVersion !== version) [version, since] = [metadata.resourceVersion, performance.now()];
    return performance.now() - since;
  };
}

function unlocked(lease: Lease | undefined, reason: string): Turn {
  return { installedAt: createdAt(lease), unlocked: reason, lost: () => false, release: () => Promise.resolve() };
}

function addressIn(namespace: string): Address {
  return { resource: leases, namespace, name: leaseName };
}
