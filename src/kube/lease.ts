import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, quote } from "../util/errors.ts";
import type { Logger } from "../util/logger.ts";
import type { Address, Api } from "./api.ts";
import { isConflict, isForbidden, isNotFound, LockTimeoutError } from "./errors.ts";
import { claimed, createdAt, isFree, type Lease, released, renewed, renewTimeOf } from "./lease-object.ts";
import { inSeconds } from "./timings.ts";

export interface LeaseOptions {
  namespace: string;
  /** Who is asking, such as the pod's name. A random suffix makes each acquisition's holder unique. */
  identity: string;
  timeoutMs: number;
  log: Logger;
  /** Ends the wait by throwing its reason. It does not release a lock that is held. */
  signal?: AbortSignal;
  timings?: Partial<LeaseTimings>;
  /** By default that of the passes. */
  name?: string;
  /** Whether to wait for this holder. If not, the result is `unlocked`. */
  waitsFor?: (holder: string) => boolean;
  memory?: LeaseMemory;
}

/** The Lease as this process last released it. A claim from that takes one request, and fails if another had a turn. */
export interface LeaseMemory {
  released?: Lease;
}

export interface LeaseFacts {
  /** When the Lease was created, in epoch milliseconds: the time of Restamp's first pass. */
  installedAt: number | undefined;
  /** The Lease's annotations. Changes to them are stored with the next renewal or the release. */
  annotations: Record<string, string>;
  /** Set when the Lease could not be used, to the reason. */
  unlocked?: string;
  /** When a pass last held it. */
  renewedAt?: number;
  isForbidden?: boolean;
  /** Another process may have held it since this one last did. */
  followsOther?: boolean;
}

export interface LeaseLock extends LeaseFacts {
  /** True when another pass may have taken the Lease. It never becomes false again. */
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
 * Each process may see the server's time up to a second late. So a holder that cannot renew gives up two seconds
 * before its Lease expires. A killed holder's Lease is taken within 12 s, plus that second, plus one poll.
 */
const defaultLeaseTimings: LeaseTimings = {
  durationSeconds: 12,
  renewEveryMs: 2_000,
  renewDeadlineMs: 10_000,
  pollMs: 200,
  releaseMs: 3_000,
};

interface LeaseConfig {
  api: Api;
  address: Address;
  holder: string;
  timings: LeaseTimings;
  log: Logger;
  memory?: LeaseMemory;
}

const leases = { apiVersion: "coordination.k8s.io/v1", plural: "leases" };
const emptyLease = { apiVersion: leases.apiVersion, kind: "Lease" };
const leaseName = "restamp";

const maxConflicts = 3;
/** After a failed claim the Lease is read again even past the timeout, since the claim may have been applied. */
const immediateClaimRetries = 3;

/** Waits for the Lease. If RBAC forbids it or its namespace is absent, the result is `unlocked`. */
export async function acquireLease(api: Api, options: LeaseOptions): Promise<LeaseLock> {
  const { namespace, identity, timeoutMs, log, signal, name = leaseName, waitsFor, memory } = options;
  const timings = { ...defaultLeaseTimings, ...options.timings };
  const holder = `${identity}_${randomBytes(6).toString("hex")}`;
  const config = { api, address: addressIn(namespace, name), holder, timings, log, memory };
  const giveUpAt = performance.now() + timeoutMs;
  const unchangedMs = unchangedTimer();
  let lease: Lease | undefined;
  let failedClaims = 0;
  let announced = false;

  const remembered = memory?.released;
  if (memory) memory.released = undefined;
  try {
    signal?.throwIfAborted();
    const atOnce = remembered && (await claim(config, namespace, remembered).catch(unlessGone));
    if (atOnce) return atOnce;
    for (;;) {
      signal?.throwIfAborted();
      lease = await api.get<Lease>(config.address);
      if (!lease || lease.spec?.holderIdentity === holder || isFree(lease, api.now(), unchangedMs(lease))) {
        const lock = await claim(config, namespace, lease);
        if (lock) return { ...lock, followsOther: remembered !== undefined };
        if (++failedClaims < immediateClaimRetries) continue;
      }
      const held = `the Lease ${namespace}/${name}, held by ${quote(lease?.spec?.holderIdentity || "another pass")}`;
      if (waitsFor?.(lease?.spec?.holderIdentity ?? "") === false && lease?.spec?.holderIdentity)
        return unlocked(lease, held);
      if (performance.now() >= giveUpAt) {
        throw new LockTimeoutError(`gave up waiting for ${held}, after --lock-timeout (${inSeconds(timeoutMs)})`);
      }
      if (!announced) log.info(`waiting for ${held}`);
      announced = true;
      await sleep(timings.pollMs * (0.5 + Math.random()), undefined, { signal }).catch(() => undefined);
    }
  } catch (error) {
    if (isForbidden(error)) return { ...unlocked(lease, error.message), isForbidden: true };
    if (isNotFound(error) && error.subject?.plural === "namespaces") {
      return unlocked(lease, `the state namespace ${quote(namespace)} does not exist`);
    }
    throw error;
  }
}

/** What the Lease says, without taking it. It says nothing when it is absent or forbidden. */
export async function readLease(api: Api, namespace: string): Promise<LeaseFacts> {
  try {
    const lease = await api.get<Lease>(addressIn(namespace));
    return {
      installedAt: createdAt(lease),
      annotations: { ...lease?.metadata.annotations },
      renewedAt: renewTimeOf(lease),
    };
  } catch (error) {
    if (isForbidden(error)) return { installedAt: undefined, annotations: {}, isForbidden: true };
    throw error;
  }
}

/** `undefined` when someone else was quicker, or the claim took so long that it has to be made again. */
async function claim(config: LeaseConfig, namespace: string, lease: Lease | undefined): Promise<LeaseLock | undefined> {
  const { api, address, holder, timings } = config;
  const sentAt = performance.now();
  const body = claimed(
    lease ?? { ...emptyLease, metadata: { name: address.name } },
    holder,
    timings.durationSeconds,
    api.now(),
  );
  try {
    const written = await (lease ? api.replace<Lease>(address, body) : api.create<Lease>(leases, namespace, body));
    const lock = hold(config, written, sentAt);
    return lock.lost() ? undefined : lock;
  } catch (error) {
    if (isConflict(error)) return undefined;
    throw error;
  }
}

/** Returns a function that measures how long the Lease's resourceVersion has stayed the same. */
function unchangedTimer(): (lease: Lease) => number {
  let version: string | undefined;
  let since = 0;
  return ({ metadata }) => {
    if (metadata.resourceVersion !== version) [version, since] = [metadata.resourceVersion, performance.now()];
    return performance.now() - since;
  };
}

function unlocked(lease: Lease | undefined, reason: string): LeaseLock {
  return {
    installedAt: createdAt(lease),
    annotations: { ...lease?.metadata.annotations },
    unlocked: reason,
    lost: () => false,
    release: () => Promise.resolve(),
  };
}

function unlessGone(error: unknown): undefined {
  if (isNotFound(error)) return undefined;
  throw error;
}

function addressIn(namespace: string, name = leaseName): Address {
  return { resource: leases, namespace, name };
}

/** Holds a Lease whose claim was sent at `claimedAt`, on the monotonic clock. */
function hold({ api, address, holder, timings, log, memory }: LeaseConfig, claim: Lease, claimedAt: number): LeaseLock {
  const ended = new AbortController();
  let ours: Lease | undefined = claim;
  let renewedAt = claimedAt;
  let releasing: Promise<void> | undefined;
  const annotations = { ...claim.metadata.annotations };

  const lost = (): boolean => !ours || performance.now() - renewedAt >= timings.renewDeadlineMs;

  /** A conflict may come from our own write whose response was lost, so the holder is checked before giving up. */
  async function update(change: (lease: Lease, now: number) => Lease): Promise<void> {
    for (let conflicts = 0; ours; conflicts++) {
      let lease: Lease | undefined;
      try {
        const metadata = { ...ours.metadata, annotations: { ...ours.metadata.annotations, ...annotations } };
        lease = await api.replace<Lease>(address, change({ ...ours, metadata }, api.now()));
        if (memory && !lease.spec?.holderIdentity) memory.released = lease;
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
        await update((lease, now) => (ended.signal.aborted ? released(lease, now) : renewed(lease, now)));
        if (!lost()) renewedAt = startedAt;
      } catch (error) {
        log.debug(`the Lease was not renewed: ${messageOf(error)}`);
      }
    }
  }

  async function release(): Promise<void> {
    ended.abort();
    const written = update(released).catch((error) => log.debug(`the Lease is left to expire: ${messageOf(error)}`));
    await Promise.race([written, sleep(timings.releaseMs, undefined, { ref: false })]);
  }

  void keepRenewing();
  return { installedAt: createdAt(claim), annotations, lost, release: () => (releasing ??= release()) };
}
